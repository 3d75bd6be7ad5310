// c = a * b^T, for a of 128 rows and b of 16. The last warp loads and multiplies, and the others
// store. `bug` names what is wrong.
#pragma once

#include "common/blackwell/sums.h"
#include "common/tma/swizzled_tile.h"

namespace pyhip_aot::device::planted {

template <class Config>
class BlackwellProduct {
  using Arguments = typename Config::Arguments;
  static constexpr i32 readers = 8, columns = 32;

  static PYHIP_DEVICE bool has(const char* bug) { return Config::bug == symbol(bug); }

 public:
  struct Shared {
    hopper::SwizzledTile<bf16, 128, 64> a;
    hopper::SwizzledTile<bf16, 16, 64> b;
    hopper::MBarrier landed, summed, drained;
    blackwell::TensorAddress memory;
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    if (thread_id() == 0) {
      shared.landed.init(1);
      shared.summed.init(1);
      shared.drained.init(readers);
    }
    if (wave_id() == readers) blackwell::allocate<1>(shared.memory, columns);
    barrier();
    const auto sums = load_shared<blackwell::TensorAddress>(&shared.memory);
    if (wave_id() < readers) return store(p, shared, sums);

    if (hopper::elect_one()) multiply(p, shared, sums);
    hopper::sync_warp();
    if (!has("early_free")) blackwell::take_over(shared.drained, 0);
    if (!has("leaked")) blackwell::deallocate<1>(sums, columns);
  }

 private:
  static PYHIP_DEVICE void multiply(const Arguments& p, Shared& shared,
                                    blackwell::TensorAddress sums) {
    shared.landed.arrive_expecting(sizeof(shared.a) + sizeof(shared.b));
    shared.a.load(p.a, {}, shared.landed);
    shared.b.load(p.b, {}, shared.landed);
    blackwell::take_over(shared.landed, 0);
    const u64 kept = has("hopper_descriptor") ? ~hopper::descriptor_version : ~u64{0};
    for (i32 slice = 0; slice < 4; ++slice) {
      blackwell::multiply<blackwell::Kind::halves, 1>(
          sums, shared.a.descriptor(slice, {}) & kept, shared.b.descriptor(slice, {}),
          {has("wrong_rows") ? 256 : 128, 16, !has("wrong_type")}, slice > 0);
    }
    if (has("early_refill")) shared.b.load(p.b, {}, shared.landed);
    has("no_commit") ? shared.summed.arrive() : blackwell::commit<1>(shared.summed);
  }

  static PYHIP_DEVICE void store(const Arguments& p, Shared& shared,
                                 blackwell::TensorAddress sums) {
    const i32 first_row =
        16 * (has("other_lanes") ? wave_id() : blackwell::band_of(wave_id(), wave_id() / 4));
    shared.summed.wait(0);
    if (!has("no_fence_after")) blackwell::fence_after_wait();
    f32 values[8];
    blackwell::load_square(values, sums.down(first_row));
    if (!has("no_wait_for_load")) blackwell::wait_for_tensor_loads();
    if (!has("no_fence_before")) blackwell::fence_before_signal();
    hopper::sync_warp();
    if (lane_id() == 0) shared.drained.arrive();
    for (i32 i = 0; i < 8; ++i) {
      const i32 row = first_row + lane_id() / 4 + i / 2 % 2 * 8;
      store_global(p.c + (16 * row + i / 4 * 8 + lane_id() % 4 * 2 + i % 2), values[i]);
    }
  }
};

}  // namespace pyhip_aot::device::planted
