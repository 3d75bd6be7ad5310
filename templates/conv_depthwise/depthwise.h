// conv_depthwise. A block stays within one channel of one batch entry, which is called a volume.
#pragma once

#include "common/long_grid.h"
#include "common/units.h"

namespace pyhip_aot::device::conv {

// A thread makes `rows` x 8 outputs of one slice, with a kernel slice in registers. Each input row
// is loaded once, with the columns on both sides, and serves up to `taps_h` output rows. Rows keep
// their width, which is a multiple of 8.
template <class Config>
class DepthwiseTiles {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  static constexpr i32 rows = Config::rows, taps_h = Config::taps_h, taps_w = Config::taps_w;
  static constexpr i32 columns = 8, input_rows = rows + taps_h - 1;
  static constexpr i32 reach = taps_w / 2, side = reach <= 2 ? 2 : 4;
  static_assert(taps_w % 2 == 1 && reach <= side);
  using Middle = Unit<T, columns>;
  using Side = Unit<T, side>;

  struct InputRow {
    Middle middle;
    Side left;
    Side right;
  };

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    // Slices are read by several blocks, so each XCD takes a stretch of them.
    const u32 number = block_number() % xcds * (p.blocks / xcds) + block_number() / xcds;
    const u32 volume = number / p.volume_blocks;
    const u32 tile = number % p.volume_blocks * Config::threads + thread_id();
    const u32 tiles_across = p.width / columns;
    const u32 tiles_down = cdiv(p.out_height, rows);
    const auto column = static_cast<i32>(tile % tiles_across * columns);
    const auto first_row = static_cast<i32>(tile / tiles_across % tiles_down * rows);
    const auto z = static_cast<i32>(tile / tiles_across / tiles_down);
    if (block_number() >= p.blocks || volume >= p.volumes || z >= p.out_depth) return;
    const i64 channel = volume % p.channels;
    const T* x = static_cast<const T*>(p.x) + i64{volume} * p.depth * p.height * p.width;
    const T* weight = static_cast<const T*>(p.weight) + channel * p.kd * taps_h * taps_w;

    typename Middle::Values sums[rows] = {};
    PYHIP_NO_UNROLL
    for (i32 i = 0; i < p.kd; ++i) {
      InputRow inputs[input_rows];
      PYHIP_UNROLL
      for (i32 row = 0; row < input_rows; ++row) {
        inputs[row] = load_row(p, x, z + i - p.pad_d, first_row + row - p.pad_h, column);
      }
      add_slice(sums, inputs, weight + i * taps_h * taps_w);
    }

    const f32 bias =
        p.bias != nullptr ? to_f32(load_global<T>(static_cast<const T*>(p.bias) + channel)) : 0;
    T* y = static_cast<T*>(p.y) + (i64{volume} * p.out_depth + z) * p.out_height * p.width + column;
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      if (first_row + row >= p.out_height) continue;
      Middle::rounding(each([&](f32 sum) { return sum + bias; }, sums[row]))
          .store(y + (first_row + row) * p.width);
    }
  }

 private:
  static PYHIP_DEVICE InputRow load_row(const Arguments& p, const T* x, i32 z, i32 row,
                                        i32 column) {
    const bool exists = z >= 0 && z < p.depth && row >= 0 && row < p.height;
    const u32 at = ((static_cast<u32>(z) * p.height + row) * p.width + column) * sizeof(T);
    return {load_if<Middle>(exists, x, at), load_if<Side>(exists && column > 0, x - side, at),
            load_if<Side>(exists && column + columns < p.width, x + columns, at)};
  }

  static PYHIP_DEVICE void add_slice(typename Middle::Values (&sums)[rows],
                                     const InputRow (&inputs)[input_rows], const T* slice) {
    f32 weights[taps_h * taps_w];
    PYHIP_UNROLL
    for (i32 i = 0; i < taps_h * taps_w; ++i) weights[i] = to_f32(load_global<T>(slice + i));
    PYHIP_UNROLL
    for (i32 row = 0; row < input_rows; ++row) {
      const auto left = inputs[row].left.values();
      const auto middle = inputs[row].middle.values();
      const auto right = inputs[row].right.values();
      const auto at = [&](i32 c) {
        return c < 0 ? left[side + c] : (c < columns ? middle[c] : right[c - columns]);
      };
      PYHIP_UNROLL
      for (i32 out = max(row - taps_h + 1, 0); out < min(row + 1, i32{rows}); ++out) {
        PYHIP_UNROLL
        for (i32 tap = 0; tap < taps_w; ++tap) {
          PYHIP_UNROLL
          for (i32 c = 0; c < columns; ++c) {
            sums[out][c] += weights[(row - out) * taps_w + tap] * at(c + tap - reach);
          }
        }
      }
    }
  }
};

// A thread makes four neighbouring outputs of one row, whose inputs slide through its registers.
template <class Config>
class DepthwiseGeneral {
  using Arguments = typename Config::Arguments;
  static constexpr i32 columns = 4;

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    const u32 volume = block_number() / p.volume_blocks;
    const u32 tile = block_number() % p.volume_blocks * Config::threads + thread_id();
    const u32 tiles_across = cdiv(p.out_width, columns);
    const auto column = static_cast<i32>(tile % tiles_across * columns);
    const auto row = static_cast<i32>(tile / tiles_across % p.out_height);
    const auto z = static_cast<i32>(tile / tiles_across / p.out_height);
    if (volume >= p.volumes || z >= p.out_depth) return;
    with_half_type(p.dtype, [&]<class T>(T) { process<T>(p, volume, z, row, column); });
  }

 private:
  template <class T>
  static PYHIP_DEVICE void process(const Arguments& p, i64 volume, i32 z, i32 row, i32 column) {
    const auto real_at = [](const void* tensor, i64 index) {
      return to_f32(load_global<T>(static_cast<const T*>(tensor) + index));
    };
    const i64 channel = volume % p.channels;
    i64 tap = channel * p.kd * p.kh * p.kw;
    Vector<f32, columns> sums{};
    for (i32 in_z = z - p.pad_d; in_z < z - p.pad_d + p.kd; ++in_z) {
      for (i32 in_row = row - p.pad_h; in_row < row - p.pad_h + p.kh; ++in_row) {
        const bool exists = in_z >= 0 && in_z < p.depth && in_row >= 0 && in_row < p.height;
        const i64 first = ((volume * p.depth + in_z) * p.height + in_row) * p.width;
        const auto input = [&](i32 offset) {
          const i32 c = column + offset - p.pad_w;
          return exists && c >= 0 && c < p.width ? real_at(p.x, first + c) : 0.0F;
        };
        Vector<f32, columns> inputs{{0, input(0), input(1), input(2)}};
        for (i32 l = 0; l < p.kw; ++l) {
          inputs = {{inputs[1], inputs[2], inputs[3], input(l + 3)}};
          const f32 weight = real_at(p.weight, tap++);
          sums = each([&](f32 sum, f32 x) { return sum + weight * x; }, sums, inputs);
        }
      }
    }
    const f32 bias = p.bias != nullptr ? real_at(p.bias, channel) : 0;
    T* y = static_cast<T*>(p.y) + ((volume * p.out_depth + z) * p.out_height + row) * p.out_width;
    PYHIP_UNROLL
    for (i32 c = 0; c < columns; ++c) {
      if (column + c < p.out_width) store_global(y + column + c, from_f32<T>(sums[c] + bias));
    }
  }
};

}  // namespace pyhip_aot::device::conv
