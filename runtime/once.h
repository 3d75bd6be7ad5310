// A value that is made at its first use, once, however many threads race for it.
#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

namespace pyhip_aot::runtime {

template <class T>
class Once {
 public:
  Once() = default;
  Once(const Once&) = delete;
  Once& operator=(const Once&) = delete;
  ~Once() { delete made(); }

  T* made() const { return value_.load(std::memory_order_acquire); }

  // `make` gives a std::unique_ptr<T>. If it throws, the next caller tries again.
  template <class Make>
  T& get(Make make) {
    if (made() == nullptr) {
      const Turn turn(maker_);
      if (made() == nullptr) value_.store(make().release(), std::memory_order_release);
    }
    return *made();
  }

 private:
  // A mutex would stay locked for ever in a child that is forked while another thread holds it.
  // This lock names the process that holds it, so that a child can take it over.
  class Turn {
   public:
    explicit Turn(std::atomic<pid_t>& holder) : holder_(holder) {
      const pid_t self = getpid();
      while (holder_.exchange(self) == self) holder_.wait(self);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      holder_.store(0);
      holder_.notify_all();
    }

   private:
    std::atomic<pid_t>& holder_;
  };

  std::atomic<T*> value_ = nullptr;
  std::atomic<pid_t> maker_ = 0;
};

}  // namespace pyhip_aot::runtime
