// Some rows times one expert's weights, as a problem for the GEMM ops' own policies.
#pragma once

#include "gemm/portable.h"
#include "gemm_fp8/portable.h"
#include "gemm_int4/portable.h"
#include "gemm_int8/portable.h"
#include "gemm_mxfp4/portable.h"
#include "gemm_nvfp4/portable.h"
#include "moe/expert.h"
#include "moe/route.h"

namespace pyhip_aot::device::moe {

// `operands` is 'dense', 'outer' or 'blocks' (FP8), 'int8', 'mxfp4', 'bf16' (which MXFP4 loads
// quantise), or for weights alone 'unquantised' (MXFP4), 'nvfp4' or 'int4'.
template <class Config, bool has_word_scales = false>
class ExpertGemm {
  using Arguments = typename Config::Arguments;
  static constexpr i32 operands = Config::operands;
  static constexpr bool is_dense = operands == symbol("dense");
  static constexpr bool is_fp8 = operands == symbol("outer") || operands == symbol("blocks");
  static constexpr bool is_int8 = operands == symbol("int8"), is_int4 = operands == symbol("int4");
  static constexpr bool is_nvfp4 = operands == symbol("nvfp4");
  static constexpr bool is_aligned = Config::aligned != 0;
  using Factor = Element<Config::factor>;

  struct GemmConfig : Config {
    static constexpr i32 dtype = is_fp8 ? target_fp8 : Config::factor;
    static constexpr i32 a_order = symbol("mk"), b_order = symbol("nk"), like_wgmma = 0;
    static constexpr i32 scaled = operands, a_loaded = operands, a_format = symbol("unquantised");
  };
  using OfBytes = Either<is_fp8, gemm_fp8::Fp8<GemmConfig, is_aligned>,
                         gemm_int8::Int8<GemmConfig, is_aligned>>;
  using OfMxfp4 = Either<has_word_scales, gemm_mxfp4::ScalesByWord<GemmConfig, is_aligned>,
                         gemm_mxfp4::Mxfp4<GemmConfig, is_aligned>>;
  using OfNibbles =
      Either<is_int4, gemm_int4::Int4<GemmConfig, is_aligned>,
             Either<is_nvfp4, gemm_nvfp4::Nvfp4<GemmConfig, is_aligned, Factor>, OfMxfp4>>;

 public:
  using Policy = Either<is_dense, gemm::Dense<GemmConfig, is_aligned>,
                        Either<is_fp8 || is_int8, OfBytes, OfNibbles>>;
  using Problem = GemmProblem<Policy>;

  static PYHIP_DEVICE Problem problem(const Arguments& p, const RowTile& tile) {
    const void* values = p.quantises != 0 ? p.a_codes : p.a;
    const i64 expert = tile.expert;
    const StoredOrder layout = weight_layout(p.w_layout);
    const auto a = [&]<class T>(T, i32 columns) {
      return rows_of<T>(values, tile.first_row, tile.rows, p.a_bytes / sizeof(T), columns);
    };
    if constexpr (is_dense) {
      return {a(Factor{}, p.k), rows_of<Factor>(p.w, expert * p.n, p.n, p.k, p.k, layout), {}, {}};
    } else if constexpr (is_fp8 || is_int8) {
      return problem_of_bytes(p, tile, a(u8{}, p.k),
                              rows_of<u8>(p.w, expert * p.n, p.n, p.k, p.k, layout));
    } else if constexpr (is_int4) {
      return {a(Factor{}, p.k),
              {rows_of<u8>(p.w, expert * p.n, p.n, p.k / 2, p.k / 2),
               groups_of_expert<Factor>(p, expert)},
              {},
              {}};
    } else if constexpr (is_nvfp4) {
      return {a(Factor{}, p.k),
              {rows_of<u8>(p.w, expert * p.n, p.n, p.k / 2, p.k / 2),
               rows_of<u8>(p.w_scale, expert * p.n, p.n, p.k / 16, p.k / 16)},
              {},
              {p.alpha != nullptr ? p.alpha + expert * p.alphas : nullptr,
               p.alphas == 2 ? p.n / 2 : ~0U}};
    } else {
      const i32 blocks = p.k / mxfp4::block_values;
      const StoredOrder scale_layout = scale_order(p.scale_layout);
      const i32 scale_stride = scale_layout == StoredOrder::strided ? blocks : cdiv(blocks, 8) * 8;
      const mxfp4::PackedMatrix w{
          rows_of<u8>(p.w, expert * p.n, p.n, p.k / 2, p.k / 2, layout),
          rows_of<u8>(p.w_scale, expert * p.n, p.n, scale_stride, blocks, scale_layout)};
      if constexpr (operands == symbol("mxfp4")) {
        return {
            {a(u8{}, p.k / 2), rows_of<u8>(p.a_scale, tile.first_row, tile.rows, blocks, blocks)},
            w,
            {},
            {}};
      } else {
        return {a(bf16{}, p.k), w, {}, {}};
      }
    }
  }

 private:
  template <class T>
  static PYHIP_DEVICE Matrix<const T> rows_of(const void* all, i64 first_row, i32 rows, i64 stride,
                                              i32 columns,
                                              StoredOrder layout = StoredOrder::strided) {
    return {static_cast<const T*>(all) + first_row * stride, stride, rows, columns, layout};
  }

  static PYHIP_DEVICE auto problem_of_bytes(const Arguments& p, const RowTile& tile,
                                            const Matrix<const u8>& a, const Matrix<const u8>& w) {
    if constexpr (operands == symbol("blocks")) {
      const i32 blocks = cdiv(p.k, fp8::block_values);
      const i32 bands = cdiv(p.n, fp8::block_values);
      return Problem{{a, rows_of<f32>(p.a_scale, tile.first_row, tile.rows, blocks, blocks)},
                     {w, rows_of<f32>(p.w_scale, i64{tile.expert} * bands, bands, blocks, blocks)},
                     {},
                     {}};
    } else {
      const bool has_rows = p.quant != symbol("fp8_tensor");
      const f32* a_scale =
          has_rows ? static_cast<const f32*>(p.a_scale) + tile.first_row : p.tensor_scale;
      const f32* w_scale =
          static_cast<const f32*>(p.w_scale) + i64{tile.expert} * (has_rows ? p.n : 1);
      const fp8::OuterScales scales{a_scale, w_scale, has_rows ? 1U : 0U,
                                    static_cast<u32>(tile.rows), static_cast<u32>(p.n)};
      if constexpr (is_int8) {
        return Problem{a, w, {}, {scales, false}};
      } else {
        return Problem{a, w, {}, scales};
      }
    }
  }
};

}  // namespace pyhip_aot::device::moe
