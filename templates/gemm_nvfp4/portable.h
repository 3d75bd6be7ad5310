// gemm_nvfp4 on the shared block GEMM: operands are decoded on their way in.
#pragma once

#include "common/block_gemm.h"
#include "common/fp4_formats.h"
#include "common/skinny_gemm.h"

namespace pyhip_aot::device::gemm_nvfp4 {

// The second value is for the columns from `second_from`. Null stands for 1.
struct Alpha {
  const f32* values;
  u32 second_from = ~0U;

  template <class Sums>
  PYHIP_DEVICE void apply(Sums& sums, Place corner) const {
    if (values == nullptr) return;
    const f32 first = load_global<f32>(values);
    const f32 second = load_global<f32>(values + (second_from != ~0U ? 1 : 0));
    sums.update(sums, [&](Place place, f32 sum, f32 /*same*/) {
      return sum * (corner.column + place.column < second_from ? first : second);
    });
  }
};

template <class Config, bool is_aligned, class T = bf16>
struct Nvfp4 {
  static constexpr bool is_dense = Config::a_format == symbol("unquantised");
  template <class Value, i32 width>
  using Reader = typename ReaderFor<is_aligned>::template Type<Value, width>;
  template <i32 rows>
  using Loader = DecodingLoader<Nvfp4Format<T>, rows, Config::block_k, Config::threads, Reader>;

  using Atom = MatrixAtom<T, Config::atom>;
  using LoaderA =
      Either<is_dense, PlainLoader<T, Config::block_m, Config::block_k, Config::threads, Reader>,
             Loader<Config::block_m>>;
  using LoaderB = Loader<Config::block_n>;
  using Scales = Alpha;
  static constexpr i32 usual_output = symbol("bf16");

  template <class Problem>
  static PYHIP_DEVICE Problem problem(const typename Config::Arguments& p, i64 /*batch*/) {
    const auto packed = [&](const void* codes, i64 stride, const u8* scales, i64 scale_stride,
                            i32 rows) {
      return Fp4Matrix<16>{{static_cast<const u8*>(codes), stride, rows, p.k / 2},
                           {scales, scale_stride, rows, p.k / 16, scale_order(p.scale_layout)}};
    };
    const auto b = packed(p.b, p.ldb, p.b_scale, p.ldb_scale, p.n);
    if constexpr (is_dense) {
      return {{static_cast<const T*>(p.a), p.lda, p.m, p.k}, b, output_of(p), {p.alpha}};
    } else {
      return {packed(p.a, p.lda, p.a_scale, p.lda_scale, p.m), b, output_of(p), {p.alpha}};
    }
  }
};

template <class Config, bool is_aligned>
using AsBf16 = Nvfp4<Config, is_aligned>;

template <class Config>
using Tiled = TiledGemm<Config, AsBf16>;
template <class Config>
using Skinny = SkinnyGemm<Config, AsBf16>;
template <class Config>
using General = GeneralGemm<Config, AsBf16>;

}  // namespace pyhip_aot::device::gemm_nvfp4
