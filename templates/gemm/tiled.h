// gemm through shared memory: one tile a block for aligned rows, and a loop over tiles for any.
#pragma once

#include "common/block_gemm.h"
#include "common/loader.h"

namespace pyhip_aot::device::gemm {

template <class Config, template <class, i32> class Reader, bool async_copy>
using DenseGemm = BlockGemm<
    Config, MatrixAtom<Element<Config::dtype>, Config::atom>,
    PlainLoader<Element<Config::dtype>, Config::block_m, Config::block_k, Config::threads, Reader>,
    PlainLoader<Element<Config::dtype>, Config::block_n, Config::block_k, Config::threads, Reader>,
    async_copy>;

template <class Config>
struct Tiled {
  using Gemm = DenseGemm<Config, AlignedReader, Config::async_copy != 0>;
  using Shared = typename Gemm::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const Matrix<Element<Config::out_dtype>> c{p.c, p.ldc, p.m, p.n};
    Gemm::run_split(shared, {p.a, p.lda, p.m, p.k}, {p.b, p.ldb, p.n, p.k}, c, p.k_per_split);
  }
};

template <class Config>
struct General {
  using Gemm = DenseGemm<Config, RaggedReader, false>;
  using Shared = typename Gemm::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const Matrix<Element<Config::dtype>> c{p.c, p.ldc, p.m, p.n};
    Gemm::run_looped(shared, {p.a, p.lda, p.m, p.k}, {p.b, p.ldb, p.n, p.k}, c, p.blocks);
  }
};

}  // namespace pyhip_aot::device::gemm
