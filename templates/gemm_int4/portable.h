// gemm_int4 on the shared block GEMM.
#pragma once

#include "common/block_gemm.h"
#include "common/int4_format.h"
#include "common/skinny_gemm.h"

namespace pyhip_aot::device::gemm_int4 {

template <class Config, bool is_aligned>
struct Int4 {
  using T = Element<Config::dtype>;
  template <class Value, i32 width>
  using Reader = typename ReaderFor<is_aligned>::template Type<Value, width>;

  using Atom = MatrixAtom<T, Config::atom>;
  using LoaderA = PlainLoader<T, Config::block_m, Config::block_k, Config::threads, Reader>;
  using LoaderB =
      DecodingLoader<int4::Format<T>, Config::block_n, Config::block_k, Config::threads, Reader>;
  using Scales = NoScales;
  static constexpr i32 usual_output = Config::dtype;

  template <class Problem>
  static PYHIP_DEVICE Problem problem(const typename Config::Arguments& p, i64 /*batch*/) {
    return {{p.a, p.lda, p.m, p.k},
            {{p.b, p.ldb, p.n, p.k / 2}, int4::groups_of<T>(p)},
            output_of(p),
            {}};
  }
};

template <class Config>
using Tiled = TiledGemm<Config, Int4>;
template <class Config>
using Skinny = SkinnyGemm<Config, Int4>;
template <class Config>
using General = GeneralGemm<Config, Int4>;

}  // namespace pyhip_aot::device::gemm_int4
