// One of moe's two products on wgmma. A block takes a tile of one expert's sorted rows. TMA brings
// the weights, and helper warps gather the activations from wherever their rows lie.
#pragma once

#include "common/hopper/swapped_kernel.h"
#include "moe/hopper_gated_output.h"
#include "moe/hopper_stages.h"
#include "moe/tma_rows.h"

namespace pyhip_aot::device::moe {

template <class Config>
class ExpertProduct {
  using Arguments = typename Config::Arguments;
  using Steps = hopper::Steps;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  using Rows = ExpertRows<Config>;
  static constexpr bool is_up = Rows::is_up, is_fp8 = Rows::is_fp8, is_int8 = Rows::is_int8;
  static constexpr bool is_dense = Config::operands == symbol("dense");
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
  static constexpr i32 helper_warps = Rows::helper_warps;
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
    Cursor at;
    if (warp == 0) {
      if (hopper::elect_one()) load(p, ring, tile, steps);
    } else if (warp <= Rows::gatherers) {
      const typename Rows::Gatherer gatherer(p, tile, warp - 1);
      for_each_column(p, [&](i32 /*column*/) {
        gatherer.copy(p, ring, at, steps,
                      [](auto& stage) -> auto& { return Stages::activations(stage); });
      });
    } else if constexpr (is_fp8) {
      for_each_column(p, [&](i32 column) {
        Rows::copy_scales(p, ring, at, tile, steps,
                          [&](i32 i) { return weight_row(p, column + i); });
      });
    }
    hopper::finish_copies();
  }

  template <class Store>
  static PYHIP_DEVICE void consume(const Arguments& p, Ring& ring, Terms& terms,
                                   const RowTile& tile, Steps steps, i32 warp, const Store& store) {
    Cursor at;
    for_each_column(p, [&](i32 column) {
      const auto output = hopper::with_row_scales<is_int8>(
          output_of(p, tile, column, terms.of_output),
          [&](i32 row) { return load_global<f32>(p.a_scale + Rows::source_row(p, tile, row)); });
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
      const i32 first = p.first_column + block_x() * p.column_tiles * block_n;
      const i32 end = min(first + p.column_tiles * block_n, p.end_column);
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
      hopper::multiply_swapped_fp8(ring, at, warp, steps, {Rows::has_blocks(p)}, sums);
    } else {
      using Format = typename Stages::Format;
      hopper::PackedLoop<Format, block_m> loop(
          terms.of_weights[warp], Stages::terms(p, tile.expert),
          [&](i32 i) { return weight_row(p, column + hopper::warp_rows * warp + i); });
      loop.start(steps.first * (depth / Format::span));
      sums = loop.multiply(ring, at, steps, warp);
    }
    return sums;
  }

  // The expert's row for a column of the product. Going up, eight gates and their ups take turns.
  static PYHIP_DEVICE i32 weight_row(const Arguments& p, i32 at) {
    return min(is_up ? at / 16 * 8 + at / 8 % 2 * (p.n / 2) + at % 8 : at, p.n - 1);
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

  static PYHIP_DEVICE auto output_of(const Arguments& p, const RowTile& tile, i32 column,
                                     hopper::SharedTerms<block_n>& terms) {
    hopper::Finish finish = Rows::finish(p, tile);
    const bool has_alpha = Config::operands == symbol("nvfp4") && p.alpha != nullptr;
    if (has_alpha) finish.scales = p.alpha + tile.expert * (is_up ? 2 : 1);
    if constexpr (is_up) {
      hopper::ColumnTerms<block_n, 2 * block_n>([&](i32 i) {
        hopper::Finish own = finish;
        if (has_alpha) own.scales += i / 8 % 2;
        return own.term(weight_row(p, column + i));
      }).share(terms, finish.c.bias_dtype);
      const Output h = Rows::hidden(p, finish);
      return GatedOutput<block_n>{h.block(0, column / 2, block_m, block_n / 2), terms};
    } else {
      return hopper::FinishingOutput<block_n>(finish, {0, column}, terms);
    }
  }
};

template <class Config>
using Wgmma = hopper::SwappedKernel<Config, ExpertProduct<Config>>;

}  // namespace pyhip_aot::device::moe
