/* Preloaded into the tool, this spoils each write to a file whose path holds FAILING_DISK_FILE:
 * half of it lands, and then the disk is full or, with FAILING_DISK=kill, the process is killed.
 * With FAILING_DISK=append:TEXT, an editor adds TEXT to that file during the first such write. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) ssize_t write(int file, const void* data, size_t bytes) {
  /* NOLINTBEGIN(concurrency-mt-unsafe): nothing sets the environment */
  const char* victim = getenv("FAILING_DISK_FILE");
  const char* fate = getenv("FAILING_DISK");
  /* NOLINTEND(concurrency-mt-unsafe) */
  char link[32];
  char path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  if (victim == NULL || fate == NULL || readlink(link, path, sizeof path - 1) < 0 ||
      strstr(path, victim) == NULL) {
    return syscall(SYS_write, file, data, bytes);
  }
  if (strncmp(fate, "append:", strlen("append:")) == 0) {
    static int writes = 0;
    if (writes++ == 0) {
      const char* text = fate + strlen("append:");
      const int edited = open(victim, O_WRONLY | O_APPEND | O_CLOEXEC);
      syscall(SYS_write, edited, text, strlen(text));
      close(edited);
    }
    return syscall(SYS_write, file, data, bytes);
  }
  syscall(SYS_write, file, data, bytes / 2);
  if (strcmp(fate, "kill") == 0) raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}
