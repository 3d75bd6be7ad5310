// gr_read on wgmma: the down projection is a GEMM that ends in its activation, and the up
// projection one whose tile has the same columns of all four streams.
#pragma once

#include "common/hopper/persistent_gemm.h"
#include "common/hopper/swapped_gemm.h"

namespace pyhip_aot::device::gr_read {

inline constexpr i32 streams = 4;

template <class Config>
struct DownOperands : hopper::PlainOperands<Config, bf16> {
  static PYHIP_DEVICE hopper::Finish finish(const typename Config::Arguments& p, i32 /*member*/) {
    constexpr i32 dtype = symbol("bf16"), activation = symbol("silu");
    return {.c = {p.low, p.n, p.m, p.n, dtype, activation, nullptr, 0}, .scale = 1.0F / streams};
  }
};

// `width` rows of w_up for each stream. The tensor map orders them so that the sums of a lane are
// those of width / 4 neighbouring columns.
template <i32 width>
struct StreamRows {
  const TensorMap& map;
  i32 group;  // of `width` rows, in the first stream
  i32 stream_groups;

  template <class Tile>
  PYHIP_DEVICE void prefetch(i32 column) const {
    for (i32 stream = 0; stream < streams; ++stream)
      hopper::tma_prefetch(map, corner(stream, column));
  }

  template <class Tile>
  PYHIP_DEVICE i32 expect(Tile& tile) const {
    return sizeof(tile);
  }

  template <class Tile>
  PYHIP_DEVICE void load(Tile& tile, i32 column, hopper::MBarrier& landed) const {
    PYHIP_UNROLL
    for (i32 stream = 0; stream < streams; ++stream) {
      hopper::tma_load(tile.chunk_at(stream * width, 0), map, corner(stream, column), landed);
    }
  }

  PYHIP_DEVICE hopper::DeepCorner<3> corner(i32 stream, i32 column) const {
    return {0, column, {0, 0, stream * stream_groups + group}};
  }
};

template <class Config>
struct UpOperands : hopper::PlainOperands<Config, bf16> {
  static_assert(Config::block_k == 64 && Config::cluster_m * Config::cluster_n == 1);

  static PYHIP_DEVICE StreamRows<Config::block_n / streams> rows_of_b(
      const typename Config::Arguments& p, hopper::TileOfC tile, hopper::Sharers /*among*/) {
    return {p.b, tile.column / Config::block_n, p.n / Config::block_n};
  }
};

// Loads a warp's 16 rows of x while their gates are multiplied, and stores their gated mean.
template <class Config>
class MeanWriter {
  using Arguments = typename Config::Arguments;
  using Eight = Unit<bf16, 8>;
  static constexpr i32 width = Config::block_n / streams, lane_units = width / 32;
  using Own = typename hopper::Accumulator<Config::block_n>::Own;
  static constexpr i32 lane_columns = Own::columns / streams;  // in each stream

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void prefetch(const Arguments& /*p*/) {}

  PYHIP_DEVICE MeanWriter(const Arguments& p, Shared& /*shared*/, i32 /*warp*/) : p_(p) {
    hopper::wait_for_previous_kernel();
  }

  PYHIP_DEVICE void begin(hopper::TileOfC tile) {
    for_each_unit(tile, [&](i32 r, i32 unit, i32 row, i32 column) {
      const bf16* first = p_.x + min(row, p_.m - 1) * p_.ldx + column;
      PYHIP_UNROLL
      for (i32 stream = 0; stream < streams; ++stream) {
        x_[r][unit][stream] = Eight::load(first + stream * (p_.n / streams));
      }
    });
  }

  PYHIP_DEVICE void advance() {}

  PYHIP_DEVICE void take(const hopper::Accumulator<Config::block_n>& logits, hopper::TileOfC tile) {
    for_each_unit(tile, [&](i32 r, i32 unit, i32 row, i32 column) {
      Eight::Values mean{};
      PYHIP_UNROLL
      for (i32 stream = 0; stream < streams; ++stream) {
        const Eight::Values x = x_[r][unit][stream].values();
        const i32 first = stream * lane_columns + 8 * unit;
        PYHIP_UNROLL
        for (i32 i = 0; i < 8; ++i) mean[i] += sigmoid(logits.at(r, first + i)) * (x[i] / streams);
      }
      if (row < p_.m) Eight::rounding(mean).store(p_.y + row * p_.ldy + column);
    });
  }

  PYHIP_DEVICE void finish() {}

 private:
  template <class Visit>
  PYHIP_DEVICE void for_each_unit(hopper::TileOfC tile, const Visit& visit) const {
    PYHIP_UNROLL
    for (i32 i = 0; i < Own::rows * lane_units; ++i) {
      const i32 r = i / lane_units, unit = i % lane_units;
      visit(r, unit, tile.row + Own::down(r) + Own::row(),
            tile.column / streams + Own::rank_in_row() * lane_columns + 8 * unit);
    }
  }

  const Arguments& p_;
  Eight x_[Own::rows][lane_units][streams];
};

template <class Config>
using WgmmaDownPersistent = hopper::PersistentGemm<Config, DownOperands<Config>>;
template <class Config>
using WgmmaDownSwapped = hopper::SwappedGemm<Config, DownOperands<Config>>;
template <class Config>
using WgmmaUp = hopper::PersistentGemm<Config, UpOperands<Config>, MeanWriter<Config>>;

}  // namespace pyhip_aot::device::gr_read
