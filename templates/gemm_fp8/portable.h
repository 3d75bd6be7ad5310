// gemm_fp8 on the shared block GEMM.
#pragma once

#include "common/block_gemm.h"
#include "common/fp8_operands.h"
#include "common/ping_pong.h"
#include "common/skinny_gemm.h"

namespace pyhip_aot::device::gemm_fp8 {

template <class Config, bool is_aligned>
struct Fp8 {
  static constexpr bool has_blocks = Config::scaled == symbol("blocks");
  static_assert(!has_blocks || Config::block_k == fp8::block_values);
  template <class T, i32 width>
  using Reader = typename ReaderFor<is_aligned>::template Type<T, width>;
  template <i32 rows, i32 group>
  using Loader = Either<has_blocks, fp8::ScaledLoader<group, rows, Config::threads, Reader>,
                        PlainLoader<u8, rows, Config::block_k, Config::threads, Reader>>;

  using Atom = MatrixAtom<Element<Config::dtype>, Config::atom>;
  using LoaderA = Loader<Config::block_m, 1>;
  using LoaderB = Loader<Config::block_n, fp8::block_values>;
  using Scales = Either<has_blocks, NoScales, fp8::OuterScales>;
  static constexpr i32 usual_output = symbol("bf16");

  // `a` is the caller's, or what earlier steps have left in the workspace.
  template <class Problem>
  static PYHIP_DEVICE Problem problem(const typename Config::Arguments& p, i64 /*batch*/) {
    const bool is_prepared = p.prepares != 0;
    const Matrix<const u8> a{is_prepared ? p.prepared_codes : p.a, p.code_stride, p.m, p.k};
    const Matrix<const u8> b{p.b, p.ldb, p.n, p.k, weight_layout(p.b_layout)};
    const f32* a_scale = is_prepared ? p.prepared_scales : p.a_scale;
    if constexpr (has_blocks) {
      const i32 blocks = cdiv(p.k, fp8::block_values);
      return {{a, {a_scale, p.scale_stride_m, p.m, blocks, StoredOrder::strided, p.scale_stride_k}},
              {b, {p.b_scale, p.ldb_scale, cdiv(p.n, fp8::block_values), blocks}},
              output_of(p),
              {}};
    } else {
      return {a,
              b,
              output_of(p),
              {a_scale, p.b_scale, static_cast<u32>(p.scale_stride_m), static_cast<u32>(p.m),
               static_cast<u32>(p.n)}};
    }
  }
};

template <class Config, bool is_aligned, class Bytes = Fp8<Config, is_aligned>>
struct OfBf16 : fp8::QuantisingPolicy<Config, Bytes, bf16, Config::dtype, Bytes::has_blocks> {
  template <class Problem>
  static PYHIP_DEVICE Problem problem(const typename Config::Arguments& p, i64 batch) {
    const auto rest = Bytes::template problem<GemmProblem<Bytes>>(p, batch);
    const Matrix<const bf16> a{reinterpret_cast<const bf16*>(p.a), p.lda, p.m, p.k};
    return {{a, symbol("none"), p.scale_stride_m == 0}, rest.b, rest.c, rest.scales};
  }
};

template <class Config>
using Tiled = TiledGemm<Config, Fp8>;
template <class Config>
using PingPongGemm = TiledGemm<Config, Fp8, PingPong>;
template <class Config>
using Skinny = SkinnyGemm<Config, Fp8>;
template <class Config>
using SkinnyQuantising = SkinnyGemm<Config, OfBf16>;
template <class Config>
using General = GeneralGemm<Config, Fp8>;

}  // namespace pyhip_aot::device::gemm_fp8
