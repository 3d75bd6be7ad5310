// gemm_mxfp8 on the shared block GEMM. A cell is 16 codes, which is half of a block.
#pragma once

#include "common/block_gemm.h"
#include "common/mxfp4.h"
#include "common/ping_pong.h"
#include "common/skinny_gemm.h"

namespace pyhip_aot::device::gemm_mxfp8 {

inline constexpr i32 block_values = 32;

struct ScaledMatrix {
  Matrix<const u8> codes;
  Matrix<const u8> scales;
  i32 columns = codes.columns;

  PYHIP_DEVICE ScaledMatrix block(i32 row, i32 column, i32 height, i32 width) const {
    return {codes.block(row, column, height, width),
            scales.block(row, column / block_values, height, width / block_values)};
  }
};

struct ScaledCell {
  Chunk codes;
  u32 scale;
};

#if defined(PYHIP_AOT_HAS_FP4)

struct ScaledAtom : MfmaLayout<16, 2> {
  using Cell = ScaledCell;
  struct Operand {
    Vector<Chunk, 2> codes;
    u32 scale;
  };

  // Of an instruction's eight cells a lane has c and c + 4, but it gives the scale of block c.
  static PYHIP_DEVICE u32 block_for(u32 cell) { return cell / 8 * 4 + cell % 4; }

  static PYHIP_DEVICE Operand prepare(const Vector<Cell, 2>& cells) {
    return {{{cells[0].codes, cells[1].codes}}, cells[0].scale};
  }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    mfma_scaled_fp8(b.codes, b.scale, a.codes, a.scale, c);
  }
};

#else

// Decodes in registers: each half of a lane's cells is one operand of the bf16 atom.
struct ScaledAtom : MatrixAtom<bf16, 16> {
  using Dense = MatrixAtom<bf16, 16>;
  using Cell = ScaledCell;
  using Operand = Vector<Dense::Operand, 2>;

  static PYHIP_DEVICE u32 block_for(u32 cell) { return cell / 2; }

  static PYHIP_DEVICE Operand prepare(const Vector<Cell, lane_cells>& cells) {
    Vector<Chunk, lane_cells> halves[2];
    PYHIP_UNROLL
    for (i32 i = 0; i < 4 * lane_cells; ++i) {
      const f32 unit = mxfp4::scale_value(cells[i / 4].scale);
      const auto four = bit_cast<Vector<fp16, 4>>(widen_to_fp16(cells[i / 4].codes[i % 4]));
      PYHIP_UNROLL
      for (i32 pair = 0; pair < 2; ++pair) {
        halves[i % 4 / 2][i / 4][i % 2 * 2 + pair] =
            pack_exact_pair<bf16>(unit * to_f32(four[2 * pair]), unit * to_f32(four[2 * pair + 1]));
      }
    }
    return {{Dense::prepare(halves[0]), Dense::prepare(halves[1])}};
  }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    Dense::multiply(c, a[0], b[0]);
    Dense::multiply(c, a[1], b[1]);
  }
};

#endif

template <class Codes, class Scales>
struct ScaledTile {
  static constexpr u32 columns = Codes::columns;

  Codes codes;
  Scales scales;

  PYHIP_DEVICE ScaledCell read(Place place) const {
    return {codes.read(place), scales.read({place.row, ScaledAtom::block_for(place.column)})};
  }
};

template <class Config, bool is_aligned>
struct Mxfp8 {
  template <class T, i32 width>
  using Reader = typename ReaderFor<is_aligned, false>::template Type<T, width>;
  template <i32 rows, class Codes = PlainLoader<u8, rows, Config::block_k, Config::threads, Reader>,
            class Scales =
                PlainLoader<u8, rows, Config::block_k / block_values, Config::threads, Reader, u8>>
  using Loader =
      CodesAndScalesLoader<ScaledMatrix, ScaledTile<typename Codes::Tile, typename Scales::Tile>,
                           Codes, Scales>;

  using Atom = ScaledAtom;
  using LoaderA = Loader<Config::block_m>;
  using LoaderB = Loader<Config::block_n>;
  using Scales = NoScales;
  static constexpr i32 usual_output = symbol("bf16");

  // `a` is the caller's, or what an earlier step has left in the workspace.
  template <class Problem>
  static PYHIP_DEVICE Problem problem(const typename Config::Arguments& p, i64 /*batch*/) {
    const i32 blocks = p.k / block_values;
    const StoredOrder order = scale_order(p.scale_layout);
    const bool is_prepared = p.prepares != 0;
    return {{{is_prepared ? p.prepared_codes : p.a, is_prepared ? p.k : p.lda, p.m, p.k},
             {is_prepared ? p.prepared_scales : p.a_scale, is_prepared ? blocks : p.lda_scale, p.m,
              blocks, is_prepared ? StoredOrder::strided : order}},
            {{p.b, p.ldb, p.n, p.k}, {p.b_scale, p.ldb_scale, p.n, blocks, order}},
            output_of(p),
            {}};
  }
};

template <class Config>
using Tiled = TiledGemm<Config, Mxfp8>;
template <class Config>
using PingPongGemm = TiledGemm<Config, Mxfp8, PingPong>;
template <class Config>
using Skinny = SkinnyGemm<Config, Mxfp8>;
template <class Config>
using General = GeneralGemm<Config, Mxfp8>;

}  // namespace pyhip_aot::device::gemm_mxfp8
