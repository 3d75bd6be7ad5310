// gemm_mxfp4 for few rows, with no shared memory and no barrier: a block is one wave, and each
// lane loads, and for `a` quantises, just the blocks that the atom wants from it.
#pragma once

#include "gemm_mxfp4/portable.h"

namespace pyhip_aot::device::gemm_mxfp4 {

template <class Config>
struct Direct {
  using Shared = NoShared;
  using Atom = mxfp4::Atom<Config::atom>;
  using Sums = Accumulator<Atom, Config::block_m, Config::block_n, 1, 1>;
  static constexpr i32 block_k = Config::block_k;
  static constexpr i32 depths = block_k / mxfp4::block_values / Atom::depth_cells;
  static_assert(Config::threads == wave_size);
  static_assert(depths * Atom::depth_cells * mxfp4::block_values == block_k);

  struct Readers {
    AlignedReader<bf16, block_k> a;
    AlignedReader<u8, block_k / 2> b_codes;
    AlignedReader<u8, block_k / mxfp4::block_values> b_scales;
  };

  // The lane's share of block_k, as loaded.
  struct Step {
    Vector<Chunk, 4> a[depths][Sums::atoms_m][Atom::lane_cells];
    mxfp4::Block b[depths][Sums::atoms_n][Atom::lane_cells];
  };

  static PYHIP_DEVICE void fetch(Step& step, Readers& readers) {
    PYHIP_UNROLL
    for (i32 depth = 0; depth < depths; ++depth) {
      PYHIP_UNROLL
      for (i32 cell = 0; cell < Atom::lane_cells; ++cell) {
        PYHIP_UNROLL
        for (i32 atom = 0; atom < Sums::atoms_m; ++atom) {
          step.a[depth][atom][cell] = load_block(readers, Sums::a_place(atom, depth, cell));
        }
        PYHIP_UNROLL
        for (i32 atom = 0; atom < Sums::atoms_n; ++atom) {
          const Place place = Sums::b_place(atom, depth, cell);
          step.b[depth][atom][cell] = {readers.b_codes.template load<Chunk>(place),
                                       readers.b_scales.template load<u8>(place)};
        }
      }
    }
    readers.a.advance();
    readers.b_codes.advance();
    readers.b_scales.advance();
    keep_order();
  }

  static PYHIP_DEVICE Vector<Chunk, 4> load_block(const Readers& readers, Place block) {
    Vector<Chunk, 4> values{};
    PYHIP_UNROLL
    for (i32 i = 0; i < 4; ++i) {
      values[i] = readers.a.template load<Chunk>({block.row, 4 * block.column + i});
    }
    return values;
  }

  static PYHIP_DEVICE void multiply(Sums& sums, const Step& step) {
    PYHIP_UNROLL
    for (i32 depth = 0; depth < depths; ++depth) {
      const auto a = [&](i32 i) PYHIP_INLINE {
        return Sums::operand([&](i32 cell) { return mxfp4::quantise(step.a[depth][i][cell]); });
      };
      const auto b = [&](i32 j) PYHIP_INLINE {
        return Sums::operand([&](i32 cell) { return step.b[depth][j][cell]; });
      };
      sums.multiply(a, b);
    }
    sums.pin_sums();
    keep_order();
  }

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const TileOrder<u32> tiles(cdiv(p.m, Config::block_m), cdiv(p.n, Config::block_n));
    const Place tile = tiles[block_x()];
    const i32 row = static_cast<i32>(tile.row) * Config::block_m;
    const i32 column = static_cast<i32>(tile.column) * Config::block_n;
    const auto a = activations(p).block(row, 0, Config::block_m, p.k);
    const auto b = weights(p).block(column, 0, Config::block_n, p.k);
    Readers readers{decltype(Readers::a)(a), decltype(Readers::b_codes)(b.codes),
                    decltype(Readers::b_scales)(b.scales)};

    Sums sums;
    Step steps[Config::lookahead];
    PYHIP_UNROLL
    for (Step& step : steps) fetch(step, readers);
    PYHIP_NO_UNROLL
    for (i32 left = p.k; left > 0; left -= Config::lookahead * block_k) {
      PYHIP_UNROLL
      for (Step& step : steps) {
        multiply(sums, step);
        fetch(step, readers);
      }
    }
    output_of(p)
        .block(row, column, Config::block_m, Config::block_n)
        .template take<symbol("bf16")>(sums);
  }
};

}  // namespace pyhip_aot::device::gemm_mxfp4
