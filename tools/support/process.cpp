#include "tools/support/process.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr int64_t kCompilerBytes = int64_t{512} << 20;

// Returns 0 if the program could not be started.
pid_t start(Command command, int output, const fs::path& folder = ".") {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  if (folder != ".") posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? child : 0;
}

bool succeeds(pid_t child) {
  int status = -1;
  while (child != 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

// Runs in a copy of this process, which shares its locks and passes on any order to end. The
// command must not hold the locks itself, or a server that it starts, as sccache does, would keep
// them.
[[noreturn]] void supervise(const Command& command, const fs::path& folder, pid_t parent) {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGTERM}) sigaddset(&awaited, signal);
  pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const pid_t child = getppid() == parent ? start(command, STDERR_FILENO, folder) : 0;
  int status = -1;
  while (child != 0 && waitpid(child, &status, WNOHANG) == 0) {
    int signal = 0;
    if (sigwait(&awaited, &signal) == 0 && signal != SIGCHLD) kill(child, SIGTERM);
  }
  _exit(status == 0 ? 0 : 1);
}

// The positive numbers in a control-group file; none where it is absent or sets no limit.
std::vector<int64_t> limits_in(const fs::path& file) {
  std::vector<int64_t> limits;
  if (access(file.c_str(), R_OK) != 0) return limits;
  for (const std::string& word : split(read_file(file), " \n")) {
    const int64_t limit = parse_integer(word).value_or(0);
    if (limit <= 0) return {};
    limits.push_back(limit);
  }
  return limits;
}

}  // namespace

bool run(const Command& command, const fs::path& folder, Clock::time_point deadline) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) refuse("cannot run {}: {}", command[0], std::generic_category().message(errno));
  if (child == 0) supervise(command, folder, parent);
  for (int status = 0; deadline != Clock::time_point::max();) {
    if (waitpid(child, &status, WNOHANG) == child) return status == 0;
    if (Clock::now() >= deadline) {
      kill(child, SIGTERM);
      break;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return succeeds(child);
}

Captured capture(const Command& command) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) refuse("cannot run {}: too many open files", command[0]);
  const pid_t child = start(command, ends[1]);
  close(ends[1]);
  std::string output;
  std::array<char, 4096> chunk = {};
  for (ssize_t size = 0; (size = read(ends[0], chunk.data(), chunk.size())) > 0;) {
    output.append(chunk.data(), size);
  }
  close(ends[0]);
  return {succeeds(child), output};
}

std::optional<fs::path> find_program(const std::string& name_or_path) {
  const bool is_path = name_or_path.find('/') != std::string::npos;
  for (const std::string& folder : is_path ? Command{""} : split(environment("PATH"), ":")) {
    fs::path path = fs::absolute(fs::path(folder) / name_or_path);
    if (access(path.c_str(), X_OK) == 0 && !fs::is_directory(path)) return path;
  }
  return std::nullopt;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value != nullptr ? value : "";
}

int usable_cpus() {
  cpu_set_t allowed;
  int64_t cpus = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
  std::vector<int64_t> quota = limits_in("/sys/fs/cgroup/cpu.max");
  if (quota.empty()) {
    quota = limits_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
    for (const int64_t period : limits_in("/sys/fs/cgroup/cpu/cpu.cfs_period_us")) {
      quota.push_back(period);
    }
  }
  if (quota.size() == 2) cpus = std::min(cpus, (quota[0] + quota[1] - 1) / quota[1]);
  return static_cast<int>(std::max<int64_t>(cpus, 1));
}

int default_jobs() {
  int64_t jobs = usable_cpus();
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    for (const int64_t bytes : limits_in(file)) jobs = std::min(jobs, bytes / kCompilerBytes);
  }
  return static_cast<int>(std::max<int64_t>(jobs, 1));
}

}  // namespace pyhip_aot::tools
