// Each tile of sorted rows times its expert's weights. The f32 sums of each split of k go to the
// workspace.
#pragma once

#include "moe/expert_gemm.h"

namespace pyhip_aot::device::moe {

template <class Config, class Schedule = InOrder>
class Grouped {
  using Arguments = typename Config::Arguments;
  using Expert = ExpertGemm<Config, is_same<Schedule, PingPong>>;
  using Gemm = BlockGemm<Config, typename Expert::Policy, Config::async_copy != 0, Schedule>;

 public:
  using Shared = typename Gemm::Shared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const Place place = TileOrder<u32>(p.row_tiles, cdiv(p.n, Config::block_n))[block_x()];
    const RowTile tile = load_global<RowTile>(static_cast<const RowTile*>(p.tiles) + place.row);
    if (tile.rows == 0) return;
    const i32 column = static_cast<i32>(place.column) * Config::block_n;
    const auto sums = Gemm::sum_tile(shared, Expert::problem(p, tile), 0, column,
                                     block_y() * p.k_per_split, p.k_per_split);
    // Rows of sums are padded to whole runs.
    f32* first = p.sums + (i64{block_y()} * p.slots + tile.first_row) * p.sums_stride + column;
    sums.for_each_run([&](Place at, const Run& run) {
      if (at.row < static_cast<u32>(tile.rows) && at.column < static_cast<u32>(p.n - column)) {
        store_global(first + at.row * p.sums_stride + at.column, run);
      }
    });
  }
};

template <class Config>
using GroupedPingPong = Grouped<Config, PingPong>;

}  // namespace pyhip_aot::device::moe
