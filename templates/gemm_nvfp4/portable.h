// gemm_nvfp4 on the shared block GEMM: both operands are decoded to bf16 on their way in.
#pragma once

#include "common/block_gemm.h"
#include "common/fp4_loader.h"

namespace pyhip_aot::device::gemm_nvfp4 {

struct Format {
  static constexpr i32 block_values = 16;
  static PYHIP_DEVICE f32 unit(u32 scale) { return Fp8Format(symbol("e4m3fn")).decode(scale); }
};

struct Alpha {
  const f32* value;

  template <class Sums>
  PYHIP_DEVICE void apply(Sums& sums, Place /*corner*/) const {
    const f32 alpha = load_global<f32>(value);
    sums.update(sums, [&](Place /*place*/, f32 sum, f32 /*same*/) { return sum * alpha; });
  }
};

template <class Config, bool is_aligned>
struct Nvfp4 {
  template <i32 rows>
  using Loader = DecodingLoader<Format, rows, Config::block_k, Config::threads,
                                ReaderFor<is_aligned>::template Type>;

  using Atom = MatrixAtom<bf16, Config::atom>;
  using LoaderA = Loader<Config::block_m>;
  using LoaderB = Loader<Config::block_n>;
  using Scales = Alpha;
  static constexpr i32 usual_output = symbol("bf16");

  template <class Problem>
  static PYHIP_DEVICE Problem problem(const typename Config::Arguments& p, i64 /*batch*/) {
    const StoredOrder layout =
        p.scale_layout == symbol("plain") ? StoredOrder::strided : StoredOrder::scales_128x4;
    const i32 blocks = p.k / Format::block_values;
    return {{{p.a, p.lda, p.m, p.k / 2}, {p.a_scale, p.lda_scale, p.m, blocks, layout}},
            {{p.b, p.ldb, p.n, p.k / 2}, {p.b_scale, p.ldb_scale, p.n, blocks, layout}},
            output_of(p),
            {p.alpha}};
  }
};

template <class Config>
using Tiled = TiledGemm<Config, Nvfp4>;
template <class Config>
using General = GeneralGemm<Config, Nvfp4>;

}  // namespace pyhip_aot::device::gemm_nvfp4
