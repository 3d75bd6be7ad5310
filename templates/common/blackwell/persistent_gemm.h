// GEMM for large m on Blackwell. Each block stays for many tiles of 128 rows, and stores one while
// the next is multiplied. With cluster_m=2 a pair of blocks multiplies 256 rows as one, and each
// loads half of b.
#pragma once

#include "common/blackwell/main_loop.h"
#include "common/tma/tile_writers.h"
#include "common/tma/tiles_of_c.h"

namespace pyhip_aot::device::blackwell {

template <class Config, class Operands,
          class Writer = hopper::FinishingWriter<Config, Operands, /*defers=*/true>,
          class Tiles = hopper::TilesOfMatrix<Config, Operands>>
class PersistentGemm {
  using Arguments = typename Config::Arguments;
  static constexpr i32 group = Config::cluster_m, width = Config::block_n;
  using Loop = MainLoop<Config, Operands, width, group, false>;
  using Stage = typename Loop::Stage;
  static_assert(Config::block_m == tensor_lanes && Config::cluster_n == 1 && width % 32 == 0);

  // The widest tiles need more registers than an even share of those that the block starts with.
  static constexpr i32 other_registers = Config::threads == 384 ? 56 : 48;
  static constexpr i32 consumer_registers = Config::threads == 384 ? 224 : 208;
  static_assert(Config::threads == cdiv(first_helper_warp + Operands::helper_warps, 4) * 128);

 public:
  struct Shared {
    typename Loop::Shared loop;
    typename Writer::Shared writer;
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 warp = hopper::uniform_wave_id();
    if (warp == loader_warp && hopper::elect_one()) prefetch(p);
    Loop loop(shared.loop, warp);
    if (warp < consumer_warps) {
      hopper::raise_registers<consumer_registers>();
      return consume(p, loop, shared, Loop::band_of_consumer(warp));
    }
    hopper::lower_registers<other_registers>();
    if (warp == loader_warp) {
      if (hopper::elect_one()) load(p, loop);
    } else if (warp == issuer_warp) {
      loop.issue(p, [&](const auto& visit) {
        for (Tiles tiles(p); tiles.has_tile(); tiles.advance()) visit(Loop::all_steps(p));
      });
    } else if constexpr (Operands::helper_warps > 0) {
      if (warp < first_helper_warp + Operands::helper_warps) help(p, loop, warp);
    }
  }

 private:
  static PYHIP_DEVICE void prefetch(const Arguments& p) {
    Writer::prefetch(p);
    const Tiles tiles(p);
    if (!tiles.has_tile()) return;
    const auto tile = tiles.tile();
    constexpr i32 height = group * tensor_lanes;
    Loop::Loading::template prefetch<typename Stage::Left>(Operands::rows_of_a(p, tile, {}),
                                                           Loop::all_steps(p), tile.column / width,
                                                           cdiv(p.n, width));
    Loop::Loading::template prefetch<typename Stage::Right>(
        own_rows_of_b(p, tile), Loop::all_steps(p), tile.row / height, cdiv(p.m, height));
  }

  static PYHIP_DEVICE void load(const Arguments& p, Loop& loop) {
    for (Tiles tiles(p); tiles.has_tile(); tiles.advance()) {
      const auto tile = tiles.tile();
      hopper::wait_for_previous_kernel();
      loop.load(Operands::rows_of_a(p, tile, {}), own_rows_of_b(p, tile), Loop::all_steps(p));
    }
    loop.finish_loading();
  }

  static PYHIP_DEVICE void help(const Arguments& p, Loop& loop, i32 warp) {
    hopper::wait_for_previous_kernel();
    for (Tiles tiles(p); tiles.has_tile(); tiles.advance())
      loop.help(p, tiles.tile(), Loop::all_steps(p), warp);
    hopper::finish_copies();
  }

  static PYHIP_DEVICE void consume(const Arguments& p, Loop& loop, Shared& shared, i32 band) {
    Writer writer(p, shared.writer, band);
    for (Tiles tiles(p); tiles.has_tile(); tiles.advance()) {
      auto own_rows = tiles.tile();
      own_rows.row += warp_rows * band;
      writer.begin(own_rows);
      auto sums = loop.take(p, Loop::all_steps(p), band);
      writer.take(sums, own_rows);
      writer.finish();
    }
  }

  static PYHIP_DEVICE auto own_rows_of_b(const Arguments& p, hopper::TileOfC tile) {
    tile.column += hopper::ClusterPlace<Config>::down() * (width / group);
    return Operands::rows_of_b(p, tile, {});
  }
};

}  // namespace pyhip_aot::device::blackwell
