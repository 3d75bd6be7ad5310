// A child process that answers requests, so that a crash or a hang costs one request and no more.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace pyhip_aot::tools {

class Worker {
 public:
  using Message = std::vector<std::string>;
  using Seconds = std::chrono::duration<double>;

  enum class Outcome : uint8_t { kAnswered, kDied, kTimedOut };

  struct Reply {
    Outcome outcome;
    Message message;  // if it died, how
  };

  // `answer` runs in the child, a fork of this process, which must have no other threads.
  explicit Worker(std::function<Message(const Message&)> answer) : answer_(std::move(answer)) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  bool is_running() const { return child_ != 0; }
  Reply ask(const Message& request, Seconds timeout);  // starts a child if there is none
  int stop();                                          // gives the child's wait status

 private:
  void start();

  std::function<Message(const Message&)> answer_;
  pid_t child_ = 0;
  int socket_ = -1;
};

}  // namespace pyhip_aot::tools
