// How a consumer warp of the persistent GEMM stores its 16 rows of each tile. It calls begin()
// before a tile's main loop, advance() in each step, take() after the loop, and finish() last. A
// `tile` here starts at the warp's own rows.
#pragma once

#include "common/tma/epilogue.h"
#include "common/tma/finish.h"
#include "common/tma/scheduler.h"

namespace pyhip_aot::device::hopper {

// The pairs of a row's lanes fill a sector. Rows have an even length, and start on 8 bytes.
template <i32 width>
PYHIP_DEVICE void store_f32(const Accumulator<width>& accumulator, const Output& output) {
  using Own = typename Accumulator<width>::Own;
  PYHIP_UNROLL
  for (i32 r = 0; r < Own::rows; ++r) {
    const i32 row = Own::row(r), column = Own::column();
    f32* first = static_cast<f32*>(output.data) + row * output.stride + column;
    const i32 room = row < output.rows ? output.columns - column : 0;
    PYHIP_UNROLL
    for (i32 c = 0; c < Own::columns; c += 2) {
      const Vector<f32, 2> pair{{accumulator.at(r, c), accumulator.at(r, c + 1)}};
      if (Own::right(c) < room) store_global(first + Own::right(c), pair);
    }
  }
}

// Operands::finish(arguments, member) gives the options. A loop that sums twice has no registers
// to keep the last tile in, so that goes to shared memory at once.
template <class Config, class Operands, bool defers = !Operands::sums_twice>
class FinishingWriter {
  using Arguments = typename Config::Arguments;
  static constexpr i32 width = Config::block_n, warps = Config::block_m / warp_rows;
  using Epilogue =
      TmaEpilogue<width, defers ? 2 : cdiv(width, box_columns_for(width)), DeepCorner<1>>;
  using Terms = WarpgroupTerms<width>;
  using Own = typename Accumulator<width>::Own;

 public:
  struct Shared {
    typename Epilogue::Buffers staging[warps];
    typename Terms::Shared terms[warps / warpgroup_warps];
  };

  static PYHIP_DEVICE void prefetch(const Arguments& p) { prefetch_descriptor(p.c_map); }

  PYHIP_DEVICE FinishingWriter(const Arguments& p, Shared& shared, i32 warp)
      : p_(p), shared_(shared), epilogue_(shared.staging[warp], p.c_map) {
    wait_for_previous_kernel();
  }

  PYHIP_DEVICE void begin(TileOfC tile) {
    const Finish finish = Operands::finish(p_, tile.member);
    if (finish.has_terms()) terms_ = Terms([&](i32 i) { return finish.term(tile.column + i); });
    if constexpr (Operands::scales_rows) {
      PYHIP_UNROLL
      for (i32 r = 0; r < Own::rows; ++r) row_scales_[r] = finish.row_scale(tile.row + Own::row(r));
    }
  }

  PYHIP_DEVICE void advance() { epilogue_.advance(); }

  template <class Sum>
  PYHIP_DEVICE void take(Accumulator<width, Sum>& accumulator, TileOfC tile) {
    epilogue_.store_rest();
    if constexpr (Operands::scales_rows) {
      Accumulator<width> scaled{};
      PYHIP_UNROLL
      for (i32 i = 0; i < Own::values; ++i)
        scaled.sums[i] = static_cast<f32>(accumulator.sums[i]) * row_scales_[Own::row_of(i)];
      store(scaled, tile);
      accumulator = {};  // else ptxas keeps them all the while
    } else {
      store(accumulator, tile);
    }
  }

  PYHIP_DEVICE void finish() { epilogue_.finish(); }

 private:
  PYHIP_DEVICE void store(Accumulator<width>& accumulator, TileOfC tile) {
    const Finish finish = Operands::finish(p_, tile.member);
    const DeepCorner<1> corner{tile.row, tile.column, {tile.member}};
    terms_.apply(shared_.terms, finish, accumulator);
    activate_in_turns(finish.c.activation, accumulator.sums);
    with_half_type(finish.c.dtype,
                   [&]<class T>(T) { epilogue_.template take<T>(accumulator, corner); });
    if (finish.c.dtype == symbol("f32")) [[unlikely]] {
      epilogue_.drop_rest();
      store_f32(accumulator, finish.c.block(corner.row, corner.column, warp_rows, width));
    }
    if constexpr (!defers) epilogue_.store_rest();
  }

  const Arguments& p_;
  Shared& shared_;
  Epilogue epilogue_;
  Terms terms_;
  f32 row_scales_[Own::rows] = {};
};

}  // namespace pyhip_aot::device::hopper
