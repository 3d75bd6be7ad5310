// gr_read: the down projection with k split, its activation, and the up projection fused with the
// gated mean.
#pragma once

#include "common/long_grid.h"
#include "common/splits.h"
#include "gemm/portable.h"

namespace pyhip_aot::device::gr_read {

template <class Config>
struct Projection {
  struct GemmConfig : Config {
    static constexpr i32 dtype = symbol("bf16"), a_order = symbol("mk"), b_order = symbol("nk"),
                         like_wgmma = 0;
  };
  using Gemm =
      BlockGemm<Config, gemm::Dense<GemmConfig, Config::aligned != 0>, Config::async_copy != 0>;
  using Shared = typename Gemm::Shared;
};

template <class Config>
struct Down : Projection<Config> {
  using Gemm = typename Projection<Config>::Gemm;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, typename Gemm::Shared& shared) {
    const i32 k = p.streams * p.hidden;
    const Output sums = plain_output(p.sums, p.rank_stride, p.tokens, p.rank, symbol("f32"));
    Gemm::run_split(shared, {{p.x, p.ldx, p.tokens, k}, {p.w_down, k, p.rank, k}, sums, {}},
                    p.k_per_split);
  }
};

template <class Config>
struct Activate {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const Place place = run_in_rows<Config::threads>(block_number(), p.rank);
    if (place.row >= static_cast<u32>(p.tokens)) return;
    const i64 at = place.row * p.rank_stride + place.column;
    Run run = sum_of_splits(p.sums + at, p.tokens * p.rank_stride, p.splits);
    PYHIP_UNROLL
    for (f32& value : run.items) value = silu(value / static_cast<f32>(p.streams));
    store_global(p.low + at, rounded<bf16>(run));
  }
};

template <class Config>
struct Up : Projection<Config> {
  using Gemm = typename Projection<Config>::Gemm;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, typename Gemm::Shared& shared) {
    const Place tile =
        TileOrder<u32>(cdiv(p.tokens, Config::block_m), cdiv(p.hidden, Config::block_n))[block_x()];
    const i32 row = static_cast<i32>(tile.row) * Config::block_m;
    const i32 column = static_cast<i32>(tile.column) * Config::block_n;
    const Matrix<const bf16> low{p.low, p.rank_stride, p.tokens, p.rank};
    const f32 share = 1.0F / static_cast<f32>(p.streams);

    typename Gemm::Sums mean;
    PYHIP_NO_UNROLL
    for (i64 stream = 0; stream < p.streams; ++stream) {
      const Matrix<const bf16> weights{p.w_up + stream * p.hidden * p.rank, p.rank, p.hidden,
                                       p.rank};
      const auto x = Matrix<const bf16>{p.x + stream * p.hidden, p.ldx, p.tokens, p.hidden}.block(
          row, column, Config::block_m, Config::block_n);
      // Asked for first, x arrives during the product.
      StoredRun x_runs[Gemm::Sums::lane_runs] = {};
      StoredRun* next = x_runs;
      mean.for_each_run([&](Place place, const Run& /*sums*/) { *next++ = load_run(x, place); });
      keep_order();
      const auto logits = Gemm::sum_tile(shared, {low, weights, {}, {}}, row, column, 0, p.rank);
      next = x_runs;
      mean.update_runs(logits, [&](Place /*place*/, Run sums, const Run& gates) {
        const StoredRun values = *next++;
        PYHIP_UNROLL
        for (i32 i = 0; i < Run::size; ++i)
          sums[i] += sigmoid(gates[i]) * share * to_f32(values[i]);
        return sums;
      });
    }
    plain_output(p.y, p.ldy, p.tokens, p.hidden, symbol("bf16"))
        .block(row, column, Config::block_m, Config::block_n)
        .template take<symbol("bf16")>(mean);
  }

 private:
  using StoredRun = Vector<bf16, Run::size>;

  // What lies outside is never stored.
  static PYHIP_DEVICE StoredRun load_run(const Matrix<const bf16>& x, Place place) {
    StoredRun values{};
    if constexpr (Config::aligned != 0) {
      values = AlignedReader<bf16, Config::block_n>(x).template load<StoredRun>(
          {place.row, place.column / Run::size});
    } else {
      PYHIP_UNROLL
      for (u32 i = 0; i < Run::size; ++i) {
        values[i] = load_global<bf16>(
            x.at({min<u32>(place.row, x.rows - 1), min<u32>(place.column + i, x.columns - 1)}));
      }
    }
    return values;
  }
};

}  // namespace pyhip_aot::device::gr_read
