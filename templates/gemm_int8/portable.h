// gemm_int8 on the shared block GEMM.
#pragma once

#include "common/block_gemm.h"
#include "common/fp8_operands.h"
#include "common/ping_pong.h"
#include "common/skinny_gemm.h"
#include "gemm/sum_splits.h"

namespace pyhip_aot::device::gemm_int8 {

// Makes integer sums real, unless they are one split's part of the whole.
struct IntegerScales {
  fp8::OuterScales outer;
  bool is_partial;

  template <class Sums>
  PYHIP_DEVICE void apply(Sums& sums, Place corner, const auto&... of_row) const {
    if (is_partial) return;
    sums.update(sums, [](Place /*place*/, f32 bits, f32 /*same*/) {
      return static_cast<f32>(bit_cast<i32>(bits));
    });
    outer.apply(sums, corner, of_row...);
  }
};

template <class Arguments>
PYHIP_DEVICE fp8::OuterScales scales_of(const Arguments& p) {
  return {p.a_scale, p.b_scale, static_cast<u32>(p.scale_stride), static_cast<u32>(p.m),
          static_cast<u32>(p.n)};
}

template <class Config, bool is_aligned>
struct Int8 {
  template <i32 rows>
  using Loader =
      PlainLoader<u8, rows, Config::block_k, Config::threads, ReaderFor<is_aligned>::template Type>;

  using Atom = MatrixAtom<i8, Config::atom>;
  using LoaderA = Loader<Config::block_m>;
  using LoaderB = Loader<Config::block_n>;
  using Scales = IntegerScales;
  static constexpr i32 usual_output = symbol("bf16");

  template <class Problem>
  static PYHIP_DEVICE Problem problem(const typename Config::Arguments& p, i64 /*batch*/) {
    return {{p.a, p.lda, p.m, p.k},
            {p.b, p.ldb, p.n, p.k},
            output_of(p),
            {scales_of(p), p.is_partial != 0}};
  }
};

struct IntegerSums {
  using Sums = Vector<i32, Run::size>;

  template <class Arguments>
  static PYHIP_DEVICE Run finished(const Arguments& p, Place place, const Sums& sums) {
    Run run{};
    PYHIP_UNROLL
    for (i32 i = 0; i < Run::size; ++i)
      run[i] = static_cast<f32>(sums[i]) * scales_of(p).at(place.row, place.column + i);
    return run;
  }
};

template <class Config>
using Tiled = TiledGemm<Config, Int8>;
template <class Config>
using PingPongGemm = TiledGemm<Config, Int8, PingPong>;
template <class Config>
using Skinny = SkinnyGemm<Config, Int8>;
template <class Config>
using General = GeneralGemm<Config, Int8>;
template <class Config>
using SumSplits = gemm::SumSplits<Config, IntegerSums>;

}  // namespace pyhip_aot::device::gemm_int8
