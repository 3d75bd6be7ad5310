// gemm_mxfp4 on the shared block GEMM. `a_loaded` says what the kernel reads and does with it:
// 'bf16' to quantise, 'mxfp4' as it is, or 'unquantised' to multiply by decoded weights.
#pragma once

#include "common/block_gemm.h"
#include "common/mxfp4_operands.h"
#include "common/ping_pong.h"
#include "common/skinny_gemm.h"

namespace pyhip_aot::device::gemm_mxfp4 {

template <class Arguments>
PYHIP_DEVICE Matrix<const bf16> activations(const Arguments& p) {
  return {static_cast<const bf16*>(p.a), p.lda, p.m, p.k};
}

// The caller's, or what an earlier step has left in the workspace.
template <class Arguments>
PYHIP_DEVICE mxfp4::PackedMatrix packed_activations(const Arguments& p) {
  const i32 blocks = p.k / mxfp4::block_values;
  const bool is_prepared = p.prepares != 0;
  return {{is_prepared ? p.prepared_codes : static_cast<const u8*>(p.a),
           is_prepared ? p.k / 2 : p.lda, p.m, p.k / 2},
          {is_prepared ? p.prepared_scales : p.a_scale, is_prepared ? blocks : p.lda_scale, p.m,
           blocks, is_prepared ? StoredOrder::strided : scale_order(p.scale_layout)}};
}

template <class Arguments>
PYHIP_DEVICE mxfp4::PackedMatrix weights(const Arguments& p) {
  return {{p.b, p.ldb, p.n, p.k / 2, weight_layout(p.b_layout)},
          {p.b_scale, p.ldb_scale, p.n, p.k / mxfp4::block_values, scale_order(p.scale_layout)}};
}

template <class Config, bool is_aligned>
struct Mxfp4 {
  static constexpr bool is_packed = Config::a_loaded == symbol("mxfp4");
  static constexpr bool is_dense = Config::a_loaded == symbol("unquantised");
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  static constexpr i32 block_k = Config::block_k, threads = Config::threads;
  template <class T, i32 width>
  using Reader = typename ReaderFor<is_aligned, false>::template Type<T, width>;

  using Atom = Either<is_dense, MatrixAtom<bf16, Config::atom>, mxfp4::Atom<Config::atom>>;
  using LoaderA = Either<is_dense, PlainLoader<bf16, block_m, block_k, threads, Reader>,
                         Either<is_packed, mxfp4::PackedLoader<block_m, block_k, threads, Reader>,
                                mxfp4::QuantisingLoader<block_m, block_k, threads, Reader>>>;
  using LoaderB = Either<is_dense, DecodingLoader<Mxfp4Format, block_n, block_k, threads, Reader>,
                         mxfp4::PackedLoader<block_n, block_k, threads, Reader>>;
  using Scales = NoScales;
  static constexpr i32 usual_output = symbol("bf16");

  template <class Problem>
  static PYHIP_DEVICE Problem problem(const typename Config::Arguments& p, i64 /*batch*/) {
    if constexpr (is_packed) {
      return {packed_activations(p), weights(p), output_of(p), {}};
    } else {
      return {activations(p), weights(p), output_of(p), {}};
    }
  }
};

template <class Config, bool is_aligned>
struct ScalesByWord : Mxfp4<Config, is_aligned> {
  static_assert(Config::block_k == 256);
  using LoaderA =
      mxfp4::WordLoader<Config::block_m, Config::threads, Config::a_scales == symbol("shuffled")>;
  using LoaderB =
      mxfp4::WordLoader<Config::block_n, Config::threads, Config::b_scales == symbol("shuffled")>;
};

template <class Config>
using Tiled = TiledGemm<Config, Mxfp4>;
template <class Config>
using PingPongGemm = TiledGemm<Config, ScalesByWord, PingPong>;
template <class Config>
using Skinny = SkinnyGemm<Config, Mxfp4>;
template <class Config>
using General = GeneralGemm<Config, Mxfp4>;

}  // namespace pyhip_aot::device::gemm_mxfp4
