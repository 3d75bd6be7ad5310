// The tiles, operands and stores of moe's two products on a persistent GEMM. Going up, the first
// half of a tile's columns are gates, and the second half their ups.
#pragma once

#include "common/tma/operands.h"
#include "common/tma/tile_writers.h"
#include "moe/tma_rows.h"

namespace pyhip_aot::device::moe {

// Its member is the expert.
struct ExpertTile : hopper::TileOfC {
  i32 end_row;

  PYHIP_DEVICE RowTile rows() const { return {member, row, end_row - row, 0}; }
};

// An expert's tiles lie together in a band, so they read its weights at the same time.
template <class Config>
class ExpertTiles {
  using Arguments = typename Config::Arguments;

 public:
  PYHIP_DEVICE explicit ExpertTiles(const Arguments& p)
      : p_(p), order_(count(p) * Config::block_m, p.end_column - p.first_column) {}

  PYHIP_DEVICE bool has_tile() const { return order_.has_tile(); }
  PYHIP_DEVICE void advance() { order_.advance(); }

  PYHIP_DEVICE ExpertTile tile() const {
    const hopper::Corner corner = order_.corner();
    const auto rows =
        load_global<RowTile>(static_cast<const RowTile*>(p_.tiles) + corner.row / Config::block_m);
    return {{rows.first_row, p_.first_column + corner.column, rows.expert},
            rows.first_row + rows.rows};
  }

 private:
  static PYHIP_DEVICE i32 count(const Arguments& p) {
    hopper::wait_for_previous_kernel();
    return load_global<i32>(p.tile_count);
  }

  const Arguments& p_;
  hopper::BandScheduler<Config::block_m, Config::block_n> order_;
};

// In place of an operand that TMA does not bring.
struct GatheredRows {
  template <class Tile>
  PYHIP_DEVICE void prefetch(i32 /*column*/) const {}
  template <class Tile>
  PYHIP_DEVICE i32 expect(Tile& /*tile*/) const {
    return 0;
  }
  template <class Tile>
  PYHIP_DEVICE void load(Tile& /*tile*/, i32 /*column*/, hopper::MBarrier& /*landed*/) const {}

  const TensorMap& map;
};

// The tensor map's axes are k, the rows, the gate or up, and the experts.
struct ExpertWeights {
  const TensorMap& map;
  i32 first;
  i32 expert;

  template <class Tile>
  PYHIP_DEVICE void prefetch(i32 /*column*/) const {}
  template <class Tile>
  PYHIP_DEVICE i32 expect(Tile& tile) const {
    return sizeof(tile);
  }
  template <class Tile>
  PYHIP_DEVICE void load(Tile& tile, i32 column, hopper::MBarrier& landed) const {
    tile.load(map, hopper::DeepCorner<2>{first, column, {0, expert}}, landed);
  }
};

template <class Config, class Rows = ExpertRows<Config>>
struct ExpertOperands
    : hopper::TiledOperands<Config, Either<Rows::is_fp8, e4m3fn, Element<Config::factor>>> {
  using Arguments = typename Config::Arguments;
  template <class Left, class Right>
  using Stage =
      Either<Rows::is_fp8, hopper::Fp8Stage<Left, Right, Config::block_m, Config::block_n>,
             hopper::OperandStage<Left, Right>>;
  static constexpr bool sums_twice = Rows::is_fp8;
  // Going down the rows lie together, and TMA brings them.
  static constexpr i32 gatherers = Rows::is_up ? Rows::gatherers : 0;
  static constexpr i32 helper_warps = gatherers + (Rows::is_fp8 ? 1 : 0);

  // The expert's row for a tile's i-th column.
  static PYHIP_DEVICE i32 weight_row(const Arguments& p, const ExpertTile& tile, i32 i) {
    constexpr i32 half = Config::block_n / 2;
    if constexpr (!Rows::is_up) return min(tile.column + i, p.n - 1);
    return min(tile.column / 2 + i % half, p.n / 2 - 1) + i / half * (p.n / 2);
  }

  static PYHIP_DEVICE auto rows_of_a(const Arguments& p, hopper::TileOfC tile,
                                     hopper::Sharers /*among*/) {
    if constexpr (Rows::is_up) {
      return GatheredRows{p.w};
    } else {
      return hopper::OperandRows{p.h, tile.row};
    }
  }

  static PYHIP_DEVICE ExpertWeights rows_of_b(const Arguments& p, hopper::TileOfC tile,
                                              hopper::Sharers /*among*/) {
    return {p.w, Rows::is_up ? tile.column / 2 : tile.column, tile.member};
  }

  template <class Ring>
  static PYHIP_DEVICE void help(const Arguments& p, Ring& ring, typename Ring::Cursor& at,
                                const ExpertTile& tile, hopper::Steps steps, i32 helper) {
    if (helper < gatherers) {
      const typename Rows::Gatherer gatherer(p, tile.rows(), helper);
      gatherer.copy(p, ring, at, steps, [](auto& stage) -> auto& { return stage.left; });
    } else if constexpr (Rows::is_fp8) {
      Rows::copy_scales(p, ring, at, tile.rows(), steps,
                        [&](i32 i) { return weight_row(p, tile, i); });
    }
  }
};

// Stores from registers, since TMA could not stop at the expert's last row.
template <class Config>
class ExpertWriter {
  using Arguments = typename Config::Arguments;
  using Rows = ExpertRows<Config>;
  static constexpr i32 width = Config::block_n;
  using Terms = hopper::WarpgroupTerms<width>;
  using Own = typename hopper::Accumulator<width>::Own;

 public:
  using Shared = Vector<typename Terms::Shared, Config::block_m / hopper::wgmma_rows>;

  static PYHIP_DEVICE void prefetch(const Arguments& /*p*/) {}

  PYHIP_DEVICE ExpertWriter(const Arguments& p, Shared& shared, i32 /*warp*/)
      : p_(p), shared_(shared) {}

  PYHIP_DEVICE void begin(const ExpertTile& tile) {
    const hopper::Finish finish = Rows::finish(p_, tile.rows());
    if (finish.has_terms())
      terms_ = Terms(
          [&](i32 i) { return finish.term(ExpertOperands<Config>::weight_row(p_, tile, i)); });
  }

  PYHIP_DEVICE void advance() {}

  PYHIP_DEVICE void take(hopper::Accumulator<width>& sums, const ExpertTile& tile) {
    const hopper::Finish finish = Rows::finish(p_, tile.rows());
    terms_.apply(shared_.items, finish, sums);
    if constexpr (Rows::is_up) {
      store_gated(sums,
                  Rows::hidden(p_, finish).block(0, tile.column / 2, hopper::warp_rows, width / 2));
    } else {
      hopper::store_f32(sums, finish.c.block(0, tile.column, hopper::warp_rows, width));
    }
  }

  PYHIP_DEVICE void finish() {}

 private:
  static PYHIP_DEVICE void store_gated(const hopper::Accumulator<width>& sums, const Output& h) {
    const auto halves = bit_cast<Vector<Vector<f32, width / 4>, 2>>(sums);
    const auto values = gated(h.activation, halves[0], halves[1]);
    // Neighbours trade a pair, so that each has four columns and a row fills a whole sector.
    const i32 own_column = Own::rank_in_row() % 2 * 8 + Own::rank_in_row() / 2 * 4;
    with_half_type(h.dtype, [&]<class T>(T) {
      PYHIP_UNROLL
      for (i32 i = 0; i < Own::rows * width / 32; ++i) {
        const i32 r = i % Own::rows, c = i / Own::rows * 4;
        const auto pair_at = [&](i32 at) {
          return pack_pair<T>(values[Own::value_at(r, at)], values[Own::value_at(r, at + 1)]);
        };
        Vector<u32, 2> four{{pair_at(c), pair_at(c + 2)}};
        trade<1>(four[0], four[1]);
        const i32 column = Own::right(c) + own_column;
        if (Own::row(r) < h.rows && column < h.columns)
          store_global(static_cast<T*>(h.data) + Own::row(r) * h.stride + column, four);
      }
    });
  }

  const Arguments& p_;
  Shared& shared_;
  Terms terms_;
};

}  // namespace pyhip_aot::device::moe
