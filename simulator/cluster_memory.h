// The memory that the blocks of a cluster touch, and the checks on it. A launch without clusters
// has clusters of one block.
#pragma once

#include <vector>

#include "simulator/counters.h"
#include "simulator/fault.h"
#include "simulator/global_memory.h"
#include "simulator/lds.h"

namespace pyhip_aot::simulator {

class ClusterMemory {
 public:
  ClusterMemory(const runtime::KernelLaunch& launch, int wave_size, uint32_t shared_bytes,
                Counters& counters)
      : blocks(static_cast<int>(launch.cluster[0] * launch.cluster[1] * launch.cluster[2])),
        block_threads((static_cast<int>(launch.threads) + wave_size - 1) / wave_size * wave_size),
        ordering(blocks * block_threads / wave_size, wave_size),
        lds(blocks, Lds(shared_bytes, ordering)),
        global_(launch.regions),
        overlaps_previous_(launch.overlaps_previous),
        counters_(counters) {}
  ClusterMemory(const ClusterMemory&) = delete;
  ClusterMemory& operator=(const ClusterMemory&) = delete;

  void restart() {
    ordering.restart();
    for (Lds& block : lds) block.start_block();
    previous_kernel_ = ordering.now(ordering.add_agent());
  }

  int rank_of(int thread) const { return thread / block_threads; }
  Lds& lds_of(int thread) { return lds[rank_of(thread)]; }

  void wait_for_previous_kernel(int thread) {
    Ordering::Clock ended;
    ordering.release(previous_kernel_.thread, ended);
    ordering.acquire(thread, ended);
  }

  void touch_global(int thread, const void* address, uint32_t bytes, uint32_t alignment,
                    bool write) {
    const char* access = write ? "write" : "read";
    global_.check(address, bytes, write);
    if ((reinterpret_cast<uintptr_t>(address) & (alignment - 1)) != 0) {
      fault("misaligned global ", access, " of ", bytes, " bytes");
    }
    if (overlaps_previous_ && !ordering.sees(thread, previous_kernel_)) {
      fault("missing wait: global ", access, " while the previous kernel may still run");
    }
    (write ? counters_.global_bytes_written : counters_.global_bytes_read) += bytes;
  }

  const int blocks;
  const int block_threads;  // in whole waves
  Ordering ordering;
  std::vector<Lds> lds;  // of each block

 private:
  GlobalMemory global_;
  bool overlaps_previous_;
  Stamp previous_kernel_;
  Counters& counters_;
};

}  // namespace pyhip_aot::simulator
