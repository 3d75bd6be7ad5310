// gemm on the shared block GEMM.
#pragma once

#include "common/block_gemm.h"
#include "common/ping_pong.h"
#include "common/skinny_gemm.h"
#include "common/transposing_loader.h"

namespace pyhip_aot::device::gemm {

template <class Config, bool is_aligned>
struct Dense {
  using T = Element<Config::dtype>;
  static constexpr bool turns_a = Config::a_order == symbol("km");
  static constexpr bool turns_b = Config::b_order == symbol("kn");
  template <i32 rows, bool turns>
  using Loader = Either<
      turns,
      TransposingLoader<T, rows, Config::block_k, Config::threads,
                        ReaderFor<is_aligned>::template Type>,
      PlainLoader<T, rows, Config::block_k, Config::threads, ReaderFor<is_aligned>::template Type>>;

#if defined(PYHIP_AOT_HAS_WGMMA)
  using Atom =
      Either<Config::like_wgmma != 0, AtomInOrder<T, Config::atom>, MatrixAtom<T, Config::atom>>;
#else
  using Atom = MatrixAtom<T, Config::atom>;
#endif
  using LoaderA = Loader<Config::block_m, turns_a>;
  using LoaderB = Loader<Config::block_n, turns_b>;
  using Scales = NoScales;
  static constexpr i32 usual_output = Config::dtype;

  template <class Problem>
  static PYHIP_DEVICE Problem problem(const typename Config::Arguments& p, i64 batch) {
    return {
        operand<turns_a>({p.a + batch * p.stride_a, p.lda, p.m, p.k}),
        operand<turns_b>({p.b + batch * p.stride_b, p.ldb, p.n, p.k, weight_layout(p.b_layout)}),
        output_of(p).moved(batch * p.stride_c, batch * p.stride_bias),
        {}};
  }

 private:
  template <bool turns>
  static PYHIP_DEVICE auto operand(const Matrix<const T>& matrix) {
    if constexpr (turns) {
      return TransposedMatrix<T>{{matrix.data, matrix.stride, matrix.columns, matrix.rows}};
    } else {
      return matrix;
    }
  }
};

template <class Config>
using Tiled = TiledGemm<Config, Dense>;
template <class Config>
using PingPongGemm = TiledGemm<Config, Dense, PingPong>;
template <class Config>
using Skinny = SkinnyGemm<Config, Dense>;
template <class Config>
using General = GeneralGemm<Config, Dense>;

}  // namespace pyhip_aot::device::gemm
