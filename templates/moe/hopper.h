// One of moe's two products on wgmma. A block takes a tile of one expert's sorted rows. TMA brings
// the weights, and helper warps gather the activations from wherever their rows lie.
#pragma once

#include "common/hopper/swapped_kernel.h"
#include "moe/hopper_gated_output.h"
#include "moe/hopper_stages.h"
#include "moe/rows.h"

namespace pyhip_aot::device::moe {

// `operands` is 'dense', 'fp8', 'int8', 'mxfp4', 'nvfp4' or 'int4'. `projection` is 'up', which
// reads each token's row of x and writes h, or 'down', which reads sorted rows and writes f32 sums.
template <class Config>
class ExpertProduct {
  using Arguments = typename Config::Arguments;
  using Steps = hopper::Steps;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  static constexpr bool is_up = Config::projection == symbol("up");
  static constexpr bool is_dense = Config::operands == symbol("dense");
  static constexpr bool is_fp8 = Config::operands == symbol("fp8");
  static constexpr bool is_int8 = Config::operands == symbol("int8");
  static constexpr i32 gatherers = block_m <= 32 ? 1 : 2;
  using Stages =
      Either<is_dense || is_int8, DenseStages<Config, Either<is_int8, i8, Element<Config::factor>>>,
             Either<is_fp8, Fp8Stages<Config>, PackedStages<Config>>>;
  using Sum = Either<is_int8, i32, f32>;

 public:
  using Ring = hopper::Pipeline<typename Stages::Stage, Config::stages>;
  using Cursor = typename Ring::Cursor;
  struct Terms {
    [[no_unique_address]] typename Stages::WeightTerms of_weights;
    hopper::SharedTerms<block_n> of_output;
  };
  static constexpr i32 depth = Config::block_k;
  static constexpr i32 helper_warps = gatherers + (is_fp8 ? 1 : 0);
  static constexpr i32 helper_arrivals = helper_warps * wave_size;

  static PYHIP_DEVICE RowTile tile(const Arguments& p) {
    hopper::wait_for_previous_kernel();
    return load_global<RowTile>(static_cast<const RowTile*>(p.tiles) + block_y());
  }

  static PYHIP_DEVICE bool is_empty(const RowTile& tile) { return tile.rows == 0; }

  static PYHIP_DEVICE void prefetch(const Arguments& p, const RowTile& /*tile*/, Steps /*steps*/) {
    hopper::prefetch_descriptor(p.w);
  }

  static PYHIP_DEVICE void produce(const Arguments& p, Ring& ring, const RowTile& tile, Steps steps,
                                   i32 warp) {
    if (warp == 0) {
      if (hopper::elect_one()) load(p, ring, tile, steps);
    } else if (warp <= gatherers) {
      gather(p, ring, tile, steps, warp - 1);
    } else if constexpr (is_fp8) {
      copy_scales(p, ring, tile, steps);
    }
    hopper::finish_copies();
  }

  template <class Store>
  static PYHIP_DEVICE void consume(const Arguments& p, Ring& ring, Terms& terms,
                                   const RowTile& tile, Steps steps, i32 warp, const Store& store) {
    Cursor at;
    for_each_column(p, [&](i32 column) {
      const auto output = hopper::with_row_scales<Sum>(
          output_of(p, tile, column, terms.of_output),
          [&](i32 row) { return load_global<f32>(p.a_scale + source_row(p, tile, row)); });
      store(multiply(p, ring, at, terms, tile, column, steps, warp), output);
      if constexpr (!is_up) hopper::ColumnTerms<block_n, 2 * block_n>::meet();
    });
  }

 private:
  // Going down, k is often too short to pay for a block, so one takes several tiles of columns.
  template <class Visit>
  static PYHIP_DEVICE void for_each_column(const Arguments& p, const Visit& visit) {
    if constexpr (is_up) {
      visit(block_x() / Config::split_k * block_n);
    } else {
      const i32 first = block_x() * p.column_tiles * block_n;
      const i32 end = min(first + p.column_tiles * block_n, p.n);
      PYHIP_NO_UNROLL
      for (i32 column = first; column < end; column += block_n) visit(column);
    }
  }

  static PYHIP_DEVICE auto multiply(const Arguments& p, Ring& ring, Cursor& at, Terms& terms,
                                    const RowTile& tile, i32 column, Steps steps, i32 warp) {
    hopper::Accumulator<block_m, Sum> sums{};
    if constexpr (is_dense || is_int8) {
      using Loop = hopper::MainLoop<typename Stages::Stage, Config::stages>;
      Loop::multiply(ring, at, warp / hopper::warpgroup_warps, steps, sums, [] {});
    } else if constexpr (is_fp8) {
      hopper::multiply_fp8<true>(ring, at, warp, steps, has_blocks(p), sums);
    } else {
      using Format = typename Stages::Format;
      hopper::PackedLoop<Format, block_m> loop(
          {terms.of_weights[warp], Stages::terms(p, tile.expert),
           [&](i32 i) { return weight_row(p, column + hopper::warp_rows * warp + i); }});
      loop.start(steps.first * (depth / Format::span));
      sums = loop.multiply(ring, at, steps, warp);
    }
    return sums;
  }

  static PYHIP_DEVICE bool has_blocks(const Arguments& p) { return p.quant == symbol("fp8_block"); }

  // The expert's row for a column of the product. Going up, eight gates and their ups take turns.
  static PYHIP_DEVICE i32 weight_row(const Arguments& p, i32 at) {
    return min(is_up ? at / 16 * 8 + at / 8 % 2 * (p.n / 2) + at % 8 : at, p.n - 1);
  }

  static PYHIP_DEVICE i32 source_row(const Arguments& p, const RowTile& tile, i32 tile_row) {
    const i32 sorted = tile.first_row + min(tile_row, tile.rows - 1);
    return is_up ? owner_of(p.owners, sorted).token : sorted;
  }

  // The tensor map's axes are k, eight rows, the two halves of 16, the groups of 16, and the
  // experts.
  static PYHIP_DEVICE void load(const Arguments& p, Ring& ring, const RowTile& tile, Steps steps) {
    Cursor at;
    for_each_column(p, [&](i32 column) {
      for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
        const hopper::DeepCorner<3> corner{0, step * depth, {0, column / 16, tile.expert}};
        Stages::load(ring.wait_until_free(at), p.w, corner, ring.filled(at));
      }
    });
    hopper::let_next_kernel_start();
  }

  // Eight lanes copy a line of 128 bytes. What lies past the tile's rows, or past k, becomes zeros.
  static PYHIP_DEVICE void gather(const Arguments& p, Ring& ring, const RowTile& tile, Steps steps,
                                  i32 warp) {
    using Own = Share<in_reading_order(4, 8)>;
    constexpr i32 round_rows = 4 * gatherers, rounds = block_m / round_rows;
    const i32 first_row = 4 * warp + Own::row();
    const u8* rows = static_cast<const u8*>(p.reads_codes != 0 ? p.a_codes : p.a);
    i32 sources[rounds];
    PYHIP_UNROLL
    for (i32 i = 0; i < rounds; ++i) sources[i] = source_row(p, tile, first_row + i * round_rows);

    Cursor at;
    for_each_column(p, [&](i32 /*column*/) {
      PYHIP_NO_UNROLL
      for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
        auto& to = Stages::activations(ring.wait_until_free(at));
        PYHIP_UNROLL
        for (i32 line = 0; line < Stages::activation_bytes / 128; ++line) {
          const i32 chunk = 8 * line + Own::column();
          const i32 byte = step * Stages::activation_bytes + chunk * chunk_bytes;
          PYHIP_UNROLL
          for (i32 i = 0; i < rounds; ++i) {
            const i32 row = first_row + i * round_rows;
            hopper::copy_chunk(to.chunk_at(row, chunk), rows + sources[i] * p.a_stride + byte,
                               row < tile.rows && byte < p.a_row_bytes);
          }
        }
        hopper::arrive_after_copies(ring.filled(at));
      }
    });
  }

  static PYHIP_DEVICE void copy_scales(const Arguments& p, Ring& ring, const RowTile& tile,
                                       Steps steps) {
    const i64 blocks = cdiv(p.k, hopper::fp8_step);
    const i64 row_scales = has_blocks(p) ? blocks : p.quant == symbol("fp8_row") ? 1 : 0;
    const f32* of_expert =
        static_cast<const f32*>(p.w_scale) + tile.expert * blocks * cdiv(p.n, 128);
    Cursor at;
    for_each_column(p, [&](i32 column) {
      hopper::copy_fp8_scales<block_m, block_n>(
          ring, at, steps, has_blocks(p), has_blocks(p) ? 1 : 0,
          [&](i32 row) { return p.a_scale + source_row(p, tile, row) * row_scales; },
          [&](i32 eighth) {
            return of_expert + weight_row(p, column + 8 * eighth) / 128 * blocks;
          });
    });
  }

  static PYHIP_DEVICE auto output_of(const Arguments& p, const RowTile& tile, i32 column,
                                     hopper::SharedTerms<block_n>& terms) {
    const Output all =
        plain_output(p.results, p.result_stride, tile.rows, p.n, is_up ? p.dtype : symbol("f32"));
    hopper::Finish finish{all.moved(tile.first_row * p.result_stride, 0)};
    if ((is_fp8 || is_int8) && !has_blocks(p)) {
      finish.scale_stride = p.quant == symbol("fp8_tensor") ? 0 : 1;
      finish.scales = static_cast<const f32*>(p.w_scale) +
                      i64{tile.expert} * (finish.scale_stride != 0 ? p.n : 1);
    }
    const bool has_alpha = Config::operands == symbol("nvfp4") && p.alpha != nullptr;
    if (has_alpha) finish.scales = p.alpha + tile.expert * (is_up ? 2 : 1);
    if constexpr (is_up) {
      finish.c.bias =
          p.b1 != nullptr ? static_cast<const u16*>(p.b1) + i64{tile.expert} * p.n : nullptr;
      finish.c.bias_dtype = p.dtype;
      hopper::ColumnTerms<block_n, 2 * block_n>([&](i32 i) {
        hopper::Finish own = finish;
        if (has_alpha) own.scales += i / 8 % 2;
        return own.term(weight_row(p, column + i));
      }).share(terms);
      Output h = finish.c;
      h.columns = p.n / 2;
      h.activation = p.activation;
      return GatedOutput<block_n>{h.block(0, column / 2, block_m, block_n / 2), terms};
    } else {
      return hopper::FinishingOutput<block_n>(finish, {0, column}, terms);
    }
  }
};

template <class Config>
using Wgmma = hopper::SwappedKernel<Config, ExpertProduct<Config>>;

}  // namespace pyhip_aot::device::moe
