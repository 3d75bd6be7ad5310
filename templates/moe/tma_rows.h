// What moe's wgmma and tcgen05 kernels know of a tile of sorted rows: where its activations and
// scales lie.
#pragma once

#include "common/tma/finish.h"
#include "common/tma/fp8_scales.h"
#include "moe/rows.h"

namespace pyhip_aot::device::moe {

// `operands` is 'dense', 'fp8', 'int8', 'mxfp4', 'nvfp4' or 'int4'. `projection` is 'up', which
// reads each token's row of x and writes h, or 'down', which reads sorted rows and writes f32 sums.
template <class Config>
struct ExpertRows {
  using Arguments = typename Config::Arguments;
  static constexpr bool is_up = Config::projection == symbol("up");
  static constexpr bool is_fp8 = Config::operands == symbol("fp8");
  static constexpr bool is_int8 = Config::operands == symbol("int8");
  static constexpr i32 gatherers = Config::block_m <= 32 ? 1 : 2;
  static constexpr i32 helper_warps = gatherers + (is_fp8 ? 1 : 0);

  static PYHIP_DEVICE bool has_blocks(const Arguments& p) { return p.quant == symbol("fp8_block"); }

  static PYHIP_DEVICE i32 source_row(const Arguments& p, const RowTile& tile, i32 tile_row) {
    const i32 sorted = tile.first_row + min(tile_row, tile.rows - 1);
    return is_up ? owner_of(p.owners, sorted).token : sorted;
  }

  // A warp's part in copying them. Eight lanes take a line of 128 bytes. What lies past the tile's
  // rows, or past k, becomes zeros.
  class Gatherer {
    using Own = Share<in_reading_order(4, 8)>;
    static constexpr i32 round_rows = 4 * gatherers, rounds = Config::block_m / round_rows;

   public:
    PYHIP_DEVICE Gatherer(const Arguments& p, const RowTile& tile, i32 warp)
        : first_row_(4 * warp + Own::row()), rows_left_(tile.rows - first_row_) {
      // Or what follows from it is kept from tile to tile, and spills.
      auto opaque = static_cast<u32>(first_row_);
      if constexpr (is_fp8 && is_up) pin(opaque);
      first_row_ = static_cast<i32>(opaque);
      PYHIP_UNROLL
      for (i32 i = 0; i < rounds; ++i)
        sources_[i] = source_row(p, tile, first_row_ + i * round_rows);
    }

    // tile_of(stage) is where they go.
    template <class Ring, class TileOf>
    PYHIP_DEVICE void copy(const Arguments& p, Ring& ring, typename Ring::Cursor& at,
                           hopper::Steps steps, const TileOf& tile_of) const {
      const u8* rows = static_cast<const u8*>(p.reads_codes != 0 ? p.a_codes : p.a);
      PYHIP_NO_UNROLL
      for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
        auto& to = tile_of(ring.wait_until_free(at));
        constexpr i32 step_bytes = sizeof(to) / Config::block_m;
        PYHIP_UNROLL
        for (i32 line = 0; line < step_bytes / 128; ++line) {
          const i32 chunk = 8 * line + Own::column();
          const i32 byte = step * step_bytes + chunk * chunk_bytes;
          const i32 wanted = byte < p.a_row_bytes ? rows_left_ : 0;
          PYHIP_UNROLL
          for (i32 i = 0; i < rounds; ++i) {
            // The swizzle repeats after eight rows.
            const i32 down = i * round_rows;
            auto* place =
                static_cast<u8*>(to.chunk_at(first_row_ + down % 8, chunk)) + down / 8 * 1024;
            hopper::copy_chunk(place, rows + byte + u64{sources_[i]} * p.a_stride, down < wanted);
          }
        }
        hopper::arrive_after_copies(ring.filled(at));
      }
    }

   private:
    u32 sources_[rounds] = {};
    i32 first_row_;
    i32 rows_left_;
  };

  // weight_row(i) is the expert's row for the tile's i-th column.
  template <class Ring, class WeightRow>
  static PYHIP_DEVICE void copy_scales(const Arguments& p, Ring& ring, typename Ring::Cursor& at,
                                       const RowTile& tile, hopper::Steps steps,
                                       const WeightRow& weight_row) {
    const i64 blocks = cdiv(p.k, hopper::fp8_step);
    const i64 row_scales = has_blocks(p) ? blocks : p.quant == symbol("fp8_row") ? 1 : 0;
    const f32* of_expert =
        static_cast<const f32*>(p.w_scale) + tile.expert * blocks * cdiv(p.n, 128);
    hopper::copy_fp8_scales<Config::block_m, Config::block_n>(
        ring, at, steps, has_blocks(p), has_blocks(p) ? 1 : 0,
        [&](i32 row) { return p.a_scale + source_row(p, tile, row) * row_scales; },
        [&](i32 eighth) { return of_expert + weight_row(8 * eighth) / 128 * blocks; });
  }

  // Its terms go by the expert's rows. Its output is the tile's rows of h or of the sums, which
  // hold only the columns from `first_column` on.
  static PYHIP_DEVICE hopper::Finish finish(const Arguments& p, const RowTile& tile) {
    const Output all =
        plain_output(p.results, p.result_stride, tile.rows, p.n, is_up ? p.dtype : symbol("f32"));
    hopper::Finish finish{all.moved(tile.first_row * p.result_stride - p.first_column, 0)};
    if ((is_fp8 || is_int8) && !has_blocks(p)) {
      finish.scale_stride = p.quant == symbol("fp8_tensor") ? 0 : 1;
      finish.scales = static_cast<const f32*>(p.w_scale) +
                      i64{tile.expert} * (finish.scale_stride != 0 ? p.n : 1);
    }
    if (is_up && p.b1 != nullptr) {
      finish.c.bias = static_cast<const u16*>(p.b1) + i64{tile.expert} * p.n;
      finish.c.bias_dtype = p.dtype;
    }
    return finish;
  }

  static PYHIP_DEVICE Output hidden(const Arguments& p, const hopper::Finish& finish) {
    Output h = finish.c;
    h.columns = p.n / 2;
    h.activation = p.activation;
    return h;
  }
};

}  // namespace pyhip_aot::device::moe
