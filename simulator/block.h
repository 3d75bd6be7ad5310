// Runs the blocks of one launch, one at a time, on the calling thread.
//
// Each lane is a fiber. A wave's lanes run in turn until all have reached the same collective
// operation, which is then done for them; the waves run in turn from barrier to barrier. After a
// fault the fibers are dropped where they stand, since device code has nothing to destroy.
#pragma once

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <deque>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "simulator/architecture.h"
#include "simulator/banks.h"
#include "simulator/counters.h"
#include "simulator/global_memory.h"
#include "simulator/lds.h"
#include "simulator/stacks.h"
#include "templates/prelude/sim/abi.h"

namespace pyhip_aot::simulator {

struct Kernel {
  sim_abi::KernelEntry* entry;
  sim_abi::KernelInfo info;
};

class BlockRunner : private sim_abi::Machine {
 public:
  BlockRunner(const Architecture& architecture, const Kernel& kernel,
              const runtime::KernelLaunch& launch, Stacks& stacks, Counters& counters);

  // Throws Error with the kernel, block, lane and cause.
  void run(int x, int y, int z);

 private:
  using Context = boost::context::detail::fcontext_t;

  struct Lane {
    Context context = nullptr;
    bool ended = false;
    sim_abi::Collective kind = sim_abi::Collective::kBarrier;
    int detail = 0;
    int line = 0;
    void* payload = nullptr;

    bool agrees_with(const Lane& other) const;
    std::string whereabouts() const;
  };

  struct PendingCopy {
    uint32_t offset;
    uint32_t lane_bytes;
    std::array<std::array<std::byte, 16>, kMaxWaveSize> data;
  };

  static void start_lane(boost::context::detail::transfer_t from);
  template <class Check>
  static void guarded(Machine* machine, const Check& check);
  void suspend();
  void resume(int lane_thread);

  void run_waves();
  void run_wave(int wave);
  void meet(int wave);
  std::span<Lane> lanes_of(int wave);

  void touch_global(const void* address, uint32_t bytes, uint32_t alignment, bool write);
  void touch_window(const void* base, uint32_t offset, uint32_t bytes);
  void touch_shared(const void* address, uint32_t bytes, bool write);

  void shuffle(int wave);
  void multiply(int wave);
  void start_copy(int wave);
  void land_copies(int wave, size_t in_flight);

  const Architecture& architecture_;
  const Kernel& kernel_;
  const runtime::KernelLaunch& launch_;
  Stacks& stacks_;
  Counters& counters_;
  const int wave_size_;
  const int waves_;

  GlobalMemory global_;
  Lds lds_;
  AccessLog accesses_;
  std::vector<Lane> lanes_;
  std::vector<std::deque<PendingCopy>> copies_;  // of each wave, oldest first
  Context scheduler_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace pyhip_aot::simulator
