#include "tools/support/worker.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <optional>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr size_t kMaxMessageBytes = 1 << 16;

// One packet: each string, ended by a null.
void send_message(int socket, const Worker::Message& message) {
  std::string packet;
  for (const std::string& part : message)
    packet.append(part.substr(0, kMaxMessageBytes / 16)).push_back('\0');
  send(socket, packet.data(), packet.size(), MSG_NOSIGNAL);
}

std::optional<Worker::Message> receive_message(int socket) {
  std::string packet(kMaxMessageBytes, '\0');
  const ssize_t size = recv(socket, packet.data(), packet.size(), 0);
  if (size <= 0) return std::nullopt;
  Worker::Message message;
  for (size_t at = 0; at < static_cast<size_t>(size); at += message.back().size() + 1) {
    message.emplace_back(&packet[at]);
  }
  return message;
}

}  // namespace

void Worker::start() {
  std::array<int, 2> ends = {};
  const pid_t parent = getpid();
  const pid_t child =
      socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
  if (child < 0) refuse("cannot start a process: {}", std::generic_category().message(errno));
  close(ends[child == 0 ? 0 : 1]);
  if (child != 0) {
    child_ = child;
    socket_ = ends[0];
    return;
  }
  // A child that outlived a killed parent would keep its locks and its device.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  try {
    while (const std::optional<Message> request = receive_message(ends[1])) {
      send_message(ends[1], answer_(*request));
    }
  } catch (const std::exception& error) {
    print_note(error.what());
    _exit(1);
  }
  _exit(0);
}

Worker::Reply Worker::ask(const Message& request, Seconds timeout) {
  if (!is_running()) start();
  send_message(socket_, request);
  pollfd readable = {socket_, POLLIN, 0};
  int ready = 0;
  while ((ready = poll(&readable, 1, static_cast<int>(std::min(timeout.count(), 1e6) * 1000))) <
             0 &&
         errno == EINTR) {
  }
  if (ready == 0) {
    stop();
    return {Outcome::kTimedOut, {}};
  }
  if (std::optional<Message> reply = receive_message(socket_))
    return {Outcome::kAnswered, *std::move(reply)};
  const int status = stop();
  return {Outcome::kDied,
          {WIFSIGNALED(status) ? sprint("signal {}", WTERMSIG(status))
                               : sprint("exit status {}", WEXITSTATUS(status))}};
}

int Worker::stop() {
  if (!is_running()) return 0;
  int status = 0;
  kill(child_, SIGKILL);
  waitpid(child_, &status, 0);
  close(socket_);
  child_ = 0;
  return status;
}

}  // namespace pyhip_aot::tools
