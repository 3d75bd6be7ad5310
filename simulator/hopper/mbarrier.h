// An mbarrier, kept beside the shared memory that it would lie in.
#pragma once

#include <string>

#include "simulator/fault.h"
#include "simulator/ordering.h"

namespace pyhip_aot::simulator::hopper {

class MBarrier {
 public:
  MBarrier(Ordering& ordering, int thread, uint32_t offset, int arrivals)
      : ordering_(ordering),
        set_up_(ordering.now(thread)),
        copier_(ordering.add_agent()),
        offset_(offset),
        arrivals_(arrivals),
        arrivals_due_(arrivals) {}

  Stamp set_up() const { return set_up_; }
  int phase() const { return phase_; }

  // When a copy that counts on this phase is done: only those who wait for the phase see it.
  Stamp landing() const { return ordering_.now(copier_); }

  void arrive(int thread, int64_t expected_bytes) {
    if (arrivals_due_ == 0) fault("one arrival too many at ", describe());
    ordering_.release(thread, gathered_);
    --arrivals_due_;
    settle(expected_bytes);
  }

  // The next arrival also shows what this agent has done.
  void include(int agent) { ordering_.release(agent, gathered_); }

  void count_bytes(int64_t bytes) { settle(-bytes); }

  // For what reaches the barrier by its own way: its block must not end before it has arrived.
  void needs_a_wait() { phases_to_await_ = phase_ + 1; }
  bool lacks_a_wait() const { return phases_awaited_ < phases_to_await_; }

  bool try_wait(int thread, unsigned parity) {
    if (static_cast<unsigned>(phase_ % 2) == parity) return false;
    ordering_.acquire(thread, released_);
    phases_awaited_ = phase_;
    return true;
  }

  std::string describe() const {
    return runtime::concat("the mbarrier at LDS byte ", offset_, " (phase ", phase_, ", with ",
                           arrivals_due_, " arrivals and ", bytes_due_, " bytes due)");
  }

 private:
  void settle(int64_t more_bytes) {
    bytes_due_ += more_bytes;
    if (arrivals_due_ != 0 || bytes_due_ != 0) return;
    ordering_.release(copier_, gathered_);
    released_ = gathered_;
    arrivals_due_ = arrivals_;
    ++phase_;
  }

  Ordering& ordering_;
  Stamp set_up_;
  int copier_;
  uint32_t offset_;
  int arrivals_;
  int arrivals_due_;
  int64_t bytes_due_ = 0;
  int phase_ = 0;
  int phases_to_await_ = 0;
  int phases_awaited_ = 0;
  Ordering::Clock gathered_;
  Ordering::Clock released_;
};

}  // namespace pyhip_aot::simulator::hopper
