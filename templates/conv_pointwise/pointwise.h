// conv_pointwise: a thread takes one unit of positions for `tile` outputs of one group, and reads
// the group's inputs `tile` at a time.
#pragma once

#include "common/long_grid.h"
#include "common/units.h"

namespace pyhip_aot::device::conv {

template <class Config, bool tile_is_group>
class PointwiseKernel {
  using Arguments = typename Config::Arguments;
  static constexpr i32 tile = Config::tile;

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    with_half_type(p.dtype, [&]<class T>(T) { process<T>(p); });
  }

 private:
  template <class T>
  static PYHIP_DEVICE void process(const Arguments& p) {
    constexpr i32 width = unit_width<Config, T>;
    using Part = Unit<T, width>;
    const i32 group_size = tile_is_group ? tile : p.group_size;
    // The blocks that read the same inputs are neighbours.
    const u32 tiles = cdiv(group_size, tile);
    const auto first_output = static_cast<i32>(block_number() % tiles * tile);
    const u32 stretch = block_number() / tiles % p.stretches;
    const u32 plane = block_number() / tiles / p.stretches;  // batch * groups + group
    const u32 position = (stretch * Config::threads + thread_id()) * width;
    if (plane >= p.planes || position >= static_cast<u32>(p.spatial)) return;
    const i64 first_channel = i64{plane % p.groups} * group_size;
    const i64 start = i64{plane} * group_size * p.spatial + position;
    const auto within = [&](i32 channel) { return i64{min(channel, group_size - 1)}; };
    const auto real_at = [](const void* tensor, i64 index) {
      return to_f32(load_global<T>(static_cast<const T*>(tensor) + index));
    };

    typename Part::Values sums[tile] = {};
    PYHIP_NO_UNROLL
    for (i32 first = 0; first < group_size; first += tile) {
      Part inputs[tile];
      f32 weights[tile][tile];
      PYHIP_UNROLL
      for (i32 i = 0; i < tile; ++i) {
        inputs[i] = Part::load(static_cast<const T*>(p.x) + start + within(first + i) * p.spatial);
        PYHIP_UNROLL
        for (i32 o = 0; o < tile; ++o) {
          const i64 row = first_channel + within(first_output + o);
          weights[i][o] = real_at(p.weight, row * group_size + within(first + i));
        }
      }
      keep_order();
      PYHIP_UNROLL
      for (i32 i = 0; i < tile; ++i) {
        const bool exists = first + i < group_size;
        const auto values = (exists ? inputs[i] : Part{}).values();
        PYHIP_UNROLL
        for (i32 o = 0; o < tile; ++o) {
          const f32 weight = exists ? weights[i][o] : 0.0F;
          sums[o] = each([&](f32 sum, f32 x) { return sum + weight * x; }, sums[o], values);
        }
      }
    }

    f32 biases[tile] = {};
    if (p.bias != nullptr) {
      PYHIP_UNROLL
      for (i32 o = 0; o < tile; ++o)
        biases[o] = real_at(p.bias, first_channel + within(first_output + o));
    }
    PYHIP_UNROLL
    for (i32 o = 0; o < tile; ++o) {
      if (first_output + o >= group_size) continue;
      Part::rounding(each([&](f32 sum) { return sum + biases[o]; }, sums[o]))
          .store(static_cast<T*>(p.y) + start + i64{first_output + o} * p.spatial);
    }
  }
};

template <class Config>
using Pointwise = PointwiseKernel<Config, false>;

// No sum outlives a load, which leaves registers for twice the blocks.
template <class Config>
using PointwiseWholeGroup = PointwiseKernel<Config, true>;

}  // namespace pyhip_aot::device::conv
