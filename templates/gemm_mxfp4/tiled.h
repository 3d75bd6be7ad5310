// gemm_mxfp4 through shared memory, which holds both operands as codes and scales.
#pragma once

#include "common/block_gemm.h"
#include "common/mxfp4_operands.h"

namespace pyhip_aot::device::gemm_mxfp4 {

template <class Arguments>
PYHIP_DEVICE mxfp4::PackedMatrix weights(const Arguments& p) {
  return {p.b, p.b_scale, p.ldb, p.ldb_scale, p.n, p.k};
}

// Multiplies an `a` that Quantise has left in the workspace.
template <class Config>
struct Tiled {
  template <i32 rows>
  using Loader = mxfp4::PackedLoader<rows, Config::block_k, Config::threads, AlignedReader>;
  using Gemm = BlockGemm<Config, mxfp4::Atom<Config::atom>, Loader<Config::block_m>,
                         Loader<Config::block_n>, Config::async_copy != 0>;
  using Shared = typename Gemm::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const mxfp4::PackedMatrix a{p.a_codes, p.a_scales, p.k / 2, p.k / mxfp4::block_values,
                                p.m,       p.k};
    Gemm::run_split(shared, a, weights(p), Matrix<bf16>{p.c, p.ldc, p.m, p.n}, p.k);
  }
};

template <class Config, template <class, i32> class Reader>
using QuantisingGemm =
    BlockGemm<Config, mxfp4::Atom<Config::atom>,
              mxfp4::QuantisingLoader<Config::block_m, Config::block_k, Config::threads, Reader>,
              mxfp4::PackedLoader<Config::block_n, Config::block_k, Config::threads, Reader>>;

// Quantises `a` as it loads, and writes one split's f32 sums.
template <class Config>
struct Split {
  using Gemm = QuantisingGemm<Config, AlignedReader>;
  using Shared = typename Gemm::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const Matrix<f32> partials{p.partials, p.ld_partials, p.m, p.n};
    Gemm::run_split(shared, {p.a, p.lda, p.m, p.k}, weights(p), partials, p.k_per_split);
  }
};

template <class Config>
struct General {
  using Gemm = QuantisingGemm<Config, UnalignedReader>;
  using Shared = typename Gemm::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const Matrix<bf16> c{p.c, p.ldc, p.m, p.n};
    Gemm::run_looped(shared, {p.a, p.lda, p.m, p.k}, weights(p), c, p.blocks);
  }
};

}  // namespace pyhip_aot::device::gemm_mxfp4
