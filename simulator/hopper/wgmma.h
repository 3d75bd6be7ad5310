// One warp's share of its warpgroup's wgmma instructions: 16 of the 64 rows. The layouts follow the
// PTX ISA, and share no code with the kernels.
//
// An instruction reads shared memory from its issue to the wait that covers it, and is computed at
// that wait. Meanwhile its accumulator's registers hold NaN, so any use of them shows.
#pragma once

#include <array>
#include <deque>
#include <list>
#include <span>
#include <vector>

#include "simulator/lds.h"
#include "templates/prelude/sim/abi.h"

namespace pyhip_aot::simulator::hopper {

inline constexpr int kWarpSize = 32;

class WgmmaQueue {
 public:
  // `thread` is the warp's first, and `warp` its place in the warpgroup.
  WgmmaQueue(Lds& lds, const std::vector<uint32_t>& fences, int thread, int warp)
      : lds_(lds), fences_(fences), thread_(thread), first_row_(16 * warp) {}

  // These throw Fault.
  void begin() { begun_ = true; }
  void issue(std::span<const sim_abi::Wgmma* const> lanes);
  void commit();
  void wait(int pending_batches);

  bool is_idle() const { return issued_.empty(); }

 private:
  static constexpr int kWidest = 256;
  static constexpr int kDeepest = 32;

  struct Sums {
    std::array<float*, kWarpSize> registers;
    int width;
    int instructions;  // in flight
    float values[16][kWidest];
  };

  struct Issued {
    sim_abi::Wgmma form = {};  // lane 0's
    std::array<std::array<uint32_t, 4>, kWarpSize> a_registers = {};
    std::list<Sums>::iterator sums;
    int batch = 0;
  };

  template <class Visit>
  void read_operand(const sim_abi::Wgmma& form, sim_abi::Operand operand, int first_row, int rows,
                    const Visit& visit);
  template <class VisitA, class VisitB>
  void read_operands(const sim_abi::Wgmma& form, const VisitA& visit_a, const VisitB& visit_b);
  void complete(const Issued& instruction);

  Lds& lds_;
  const std::vector<uint32_t>& fences_;
  int thread_;
  int first_row_;
  bool begun_ = false;
  int batches_ = 0;
  std::list<Sums> sums_;
  std::deque<Issued> issued_;
};

}  // namespace pyhip_aot::simulator::hopper
