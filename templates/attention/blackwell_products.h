// The thread that drives the tensor core. It takes the tiles of queries in turn, so one's products
// run during the other's softmax.
#pragma once

#include "attention/blackwell_tiles.h"
#include "attention/rings.h"

namespace pyhip_aot::device::attention {

template <class Config>
class ProductIssuer {
  using Tiles = TileRings<Config, blackwell::tensor_lanes>;
  using T = typename Tiles::T;
  static constexpr i32 tiles = Tiles::warpgroups, depth = hopper::slice_depth<T>;

 public:
  PYHIP_DEVICE ProductIssuer(typename Tiles::Rings& rings, TileSignals (&signals)[tiles],
                             TileColumns<Config> columns)
      : rings_(rings), signals_(signals), columns_(columns) {}

  // Over at least one step of keys.
  PYHIP_DEVICE void attend(i32 steps) {
    PYHIP_NO_UNROLL
    for (i32 tile = 0; tile < tiles; ++tile) score(tile, steps == 1);
    PYHIP_NO_UNROLL
    for (i32 step = 0; step < steps; ++step, lap_ ^= 1) {
      PYHIP_NO_UNROLL
      for (i32 tile = 0; tile < tiles; ++tile) {
        add_values(tile, step > 0);
        if (step + 1 < steps) {
          score(tile, step + 2 == steps);
        } else {
          blackwell::commit<1>(signals_[tile].summed);
        }
      }
    }
    at_.queries.advance(tiles);
  }

 private:
  // A feed may have copied it without TMA.
  template <class Ring>
  static PYHIP_DEVICE const auto& readable(Ring& ring, typename Ring::Cursor at) {
    const auto& tile = ring.wait_until_filled(at);
    hopper::publish_shared_writes();
    return tile;
  }

  template <class Ring>
  static PYHIP_DEVICE void release(Ring& ring, typename Ring::Cursor& at) {
    blackwell::commit<1>(ring.released(at));
    at.advance();
  }

  PYHIP_DEVICE void score(i32 tile, bool is_last) {
    auto own = at_.queries;
    own.advance(tile);
    const auto& queries = rings_.queries.wait_until_filled(own);
    const auto& keys = tile == 0 ? readable(rings_.keys, at_.keys) : rings_.keys[at_.keys];
    blackwell::fence_after_wait();
    PYHIP_UNROLL
    for (i32 slice = 0; slice < Config::block_d / depth; ++slice) {
      blackwell::multiply<blackwell::Kind::halves, 1>(
          columns_.scores(tile), queries.operand(0, slice).descriptor,
          keys.operand(0, slice).descriptor,
          {.width = Config::block_n, .is_bf16 = is_same<T, bf16>}, slice > 0);
    }
    blackwell::commit<1>(signals_[tile].scored);
    if (tile == tiles - 1) release(rings_.keys, at_.keys);
    if (is_last) release(rings_.queries, own);
  }

  PYHIP_DEVICE void add_values(i32 tile, bool add) {
    const auto& values =
        tile == 0 ? readable(rings_.values, at_.values) : rings_.values[at_.values];
    blackwell::take_over(signals_[tile].weighed, lap_);
    PYHIP_UNROLL
    for (i32 slice = 0; slice < Config::block_n / depth; ++slice) {
      blackwell::multiply_stored(
          columns_.sums(tile), columns_.scores(tile).right(slice * depth / 2),
          values.transposed_operand(0, slice).descriptor,
          {.width = Config::block_dv, .is_bf16 = is_same<T, bf16>, .turns_right = true},
          add || slice > 0);
    }
    if (tile == tiles - 1) release(rings_.values, at_.values);
  }

  typename Tiles::Rings& rings_;
  TileSignals (&signals_)[tiles];
  TileColumns<Config> columns_;
  typename Tiles::Cursors at_;
  u32 lap_ = 0;
};

}  // namespace pyhip_aot::device::attention
