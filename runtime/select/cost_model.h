// Predicts a launch plan's time from what its steps say of their work and what the target can do.
// The planner, the tuner and selection all use this one model.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "runtime/program.h"

namespace pyhip_aot::runtime {

struct Hardware {
  format::Machine machine;
  format::ClusterGroups groups;
};

inline float usable_cus(float cus, float grid, int64_t cluster_blocks, int64_t occupancy,
                        const Hardware& hardware) {
  if (cluster_blocks <= 2) return cus;
  const int64_t usual = std::max<int64_t>(hardware.groups.usual_cus(), 1);
  const auto filled_by = [&](int64_t blocks_a_cu) {
    const int64_t in_four_groups = (3 * (usual * blocks_a_cu / cluster_blocks)) +
                                   (hardware.groups.wide_cus() * blocks_a_cu / cluster_blocks);
    const auto clusters =
        static_cast<int64_t>(cus * hardware.machine.large_cluster_share() *
                             static_cast<float>(in_four_groups) / static_cast<float>(4 * usual));
    return static_cast<float>(clusters * cluster_blocks) / static_cast<float>(blocks_a_cu);
  };
  // Once CUs hold several blocks, clusters also straddle those that a group had left over.
  const float singly = filled_by(1);
  constexpr int64_t kMostBlocksACu = 32;  // a damaged package may claim any number
  return grid <= singly ? singly : filled_by(std::clamp<int64_t>(occupancy, 1, kMostBlocksACu));
}

// `values` gives a register's value by its number.
template <class Values>
float predict_step_ns(const format::Work& work, format::Start start, const Values& values,
                      const Hardware& hardware, float cus, float problem_bytes) {
  const format::Machine& machine = hardware.machine;
  const auto value = [&](uint16_t reg) { return static_cast<float>(values[reg]); };
  const auto ceiling = [](float a, float b) {  // std::ceil is a library call on plain x86-64
    const float quotient = a / std::max(b, 1.0F);
    const auto whole = static_cast<float>(static_cast<int64_t>(quotient));
    return whole < quotient ? whole + 1 : whole;
  };
  const float grid = value(work.grid_blocks());
  const float occupancy = value(work.occupancy());
  cus = usable_cus(cus, grid, values[work.cluster_blocks()], values[work.occupancy()], hardware);

  // The busiest CU decides, which is what makes a partly filled last wave cost a whole one.
  float cu_blocks = ceiling(grid, cus);
  const float waves = ceiling(cu_blocks, occupancy);
  const float tiles_each = ceiling(value(work.blocks()), grid);
  // Blocks that start while another kernel still runs crowd on to the CUs that are free first.
  if (start != format::Start::AfterPrevious && occupancy > cu_blocks && 2 * grid > cus) {
    const float behind_step = start == format::Start::DuringStep ? 1 : 0;
    cu_blocks = std::min(occupancy, (cu_blocks * (occupancy + 1) / 3) + behind_step);
  }

  const float cu_tiles = cu_blocks * tiles_each;
  // The cache is shared, so the busiest CU gains half of what the others leave unused.
  const float cache_tiles = (cu_tiles + (value(work.blocks()) / std::max(cus, 1.0F))) / 2;
  const std::array<float, 4> limits = {
      cu_tiles * value(work.flops()) * 100 / (machine.cu_gflops() * value(work.rate_percent())),
      cache_tiles * value(work.bytes()) / machine.cu_gbps(),
      std::min(problem_bytes, value(work.blocks()) * value(work.bytes())) / machine.memory_gbps(),
      waves * tiles_each * value(work.round_trips()) / value(work.in_flight()) *
          machine.round_trip_ns()};
  // Close to the 4-norm: the lesser limits never hide entirely behind the greatest.
  const float greatest = std::max(std::ranges::max(limits), 1.0F);
  float others = -1;
  for (const float limit : limits) {
    const float share = limit / greatest;
    others += share * share * share * share;
  }
  const float busy_ns = greatest * (1 + (others * (0.22F - (0.028F * others))));

  float start_ns = machine.launch_ns();
  // An overlapped launch is free only where the whole grid fits beside another of its size.
  if (start != format::Start::AfterPrevious)
    start_ns = 2 * grid <= cus * occupancy ? 0 : 2 * machine.tile_ns();
  return start_ns + busy_ns +
         (waves * (value(work.overhead_ns()) + (tiles_each * machine.tile_ns())));
}

template <class Values>
float predict_ns(std::span<const format::Work> steps, const Values& values,
                 const Hardware& hardware, int64_t cus, int64_t problem_bytes) {
  float total = 0;
  for (const format::Work& work : steps) {
    if (!holds(values[work.active()])) continue;
    // The steps before it may all have been skipped.
    const bool leads = total == 0 && work.start() == format::Start::DuringStep;
    total +=
        predict_step_ns(work, leads ? format::Start::DuringCall : work.start(), values, hardware,
                        static_cast<float>(cus), std::abs(static_cast<float>(problem_bytes)));
  }
  return total >= 0 ? total : INFINITY;  // as it is not, where some work is undefined
}

}  // namespace pyhip_aot::runtime
