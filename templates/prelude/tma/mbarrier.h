// A barrier in shared memory. A phase ends when its arrivals and its expected bytes are all in.
#pragma once

#include "prelude/prelude.h"
#include "prelude/tma/cluster.h"

namespace pyhip_aot::device::hopper {

class MBarrier {
 public:
  PYHIP_DEVICE void init(i32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals)
                 : "memory");
  }

  PYHIP_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  PYHIP_DEVICE void arrive_at_peer(i32 rank) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(peer_address(this, rank))
                 : "memory");
  }

  PYHIP_DEVICE void arrive_expecting(i32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  // Waits for the phase of this parity to end. On a new barrier, parity 1 counts as ended.
  PYHIP_DEVICE void wait(u32 parity) {
    while (!has_ended(parity)) {
    }
  }

  // As wait(), for data that other blocks wrote with send_to_peer().
  PYHIP_DEVICE void wait_for_peers(u32 parity) {
    while (!has_ended_for_peers(parity)) {
    }
  }

  PYHIP_DEVICE u32 address() const { return shared_address(&state_); }

 private:
  PYHIP_DEVICE bool has_ended(u32 parity) {
    u32 ended;
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
        " selp.u32 %0, 1, 0, p; }"
        : "=r"(ended)
        : "r"(address()), "r"(parity)
        : "memory");
    return ended != 0;
  }

  PYHIP_DEVICE bool has_ended_for_peers(u32 parity) {
    u32 ended;
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2;"
        " selp.u32 %0, 1, 0, p; }"
        : "=r"(ended)
        : "r"(address()), "r"(parity)
        : "memory");
    return ended != 0;
  }

  u64 state_;
};

// Follows init(), before the block or cluster barrier that lets other threads use the barriers.
PYHIP_DEVICE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

}  // namespace pyhip_aot::device::hopper
