/* Prepares weights on the host for the GEMM ops: quantising, converting checkpoints, and the
 * shuffled layouts.
 *
 * Matrices are dense and row-major, in host memory, and no two buffers may overlap. `dtype` is that
 * of `x`: "bf16", "fp16" or "f32". The bits are those of the `quantize` op; docs/gemm.md has the
 * rules. The functions keep no state, so threads may share out a tensor's rows or experts. */
#ifndef PYHIP_AOT_WEIGHTS_H_
#define PYHIP_AOT_WEIGHTS_H_

#include "pyhip_aot/pyhip_aot.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Writes `codes` [rows, columns], and `scales` as gemm_fp8's b_scale: [1] for `scaling` "tensor",
 * [rows] for "row", and for "block" one for each 128x128, partial ones too. `format` is "e4m3fn" or
 * "e4m3fnuz", and `scale_rounding` "none" or "pow2". */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_quantize_fp8(const void* x, const char* dtype,
                                                      int64_t rows, int64_t columns,
                                                      const char* format, const char* scaling,
                                                      const char* scale_rounding, uint8_t* codes,
                                                      float* scales, pyhip_aot_error* error);

/* Writes E4M3 `codes` [rows, columns] and E8M0 `scales` [rows, columns / 32]. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_quantize_mxfp8(const void* x, const char* dtype,
                                                        int64_t rows, int64_t columns,
                                                        uint8_t* codes, uint8_t* scales,
                                                        pyhip_aot_error* error);

/* Writes `codes` [rows, columns / 2] and E8M0 `scales` [rows, columns / 32]. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_quantize_mxfp4(const void* x, const char* dtype,
                                                        int64_t rows, int64_t columns,
                                                        uint8_t* codes, uint8_t* scales,
                                                        pyhip_aot_error* error);

/* The same with a `scale_rounding`: "none", as above, or "pow2", as AITER does by default. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_quantize_mxfp4_with(const void* x, const char* dtype,
                                                             int64_t rows, int64_t columns,
                                                             const char* scale_rounding,
                                                             uint8_t* codes, uint8_t* scales,
                                                             pyhip_aot_error* error);

/* Writes `codes` [rows, columns / 2] and E4M3 `scales` [rows, columns / 16]. If `*global_scale` is
 * 0, it is first set to 448 * 6 over the largest magnitude. gemm_nvfp4's alpha is 1 over the
 * product of its operands' global scales. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_quantize_nvfp4(const void* x, const char* dtype,
                                                        int64_t rows, int64_t columns,
                                                        uint8_t* codes, uint8_t* scales,
                                                        float* global_scale,
                                                        pyhip_aot_error* error);

/* Turns e4m3fn codes and their scales into e4m3fnuz ones of the same values, in place. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_fp8_to_fnuz(uint8_t* codes, size_t code_count,
                                                     float* scales, size_t scale_count,
                                                     pyhip_aot_error* error);

/* Writes b_layout=shuffled, for any element type. `rows` and `row_bytes` are multiples of 16. For
 * several experts, count all their rows. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_shuffle_weights(const void* plain, int64_t rows,
                                                         int64_t row_bytes, void* shuffled,
                                                         pyhip_aot_error* error);

/* `layout` is a scale_layout: "shuffled" for MXFP4, or "128x4" for any block-scaled format. Both
 * are padded, and `shuffled` needs as many bytes as the first function gives. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_shuffled_scale_bytes(int64_t rows, int64_t columns,
                                                              const char* layout, size_t* bytes,
                                                              pyhip_aot_error* error);
PYHIP_AOT_API pyhip_aot_status pyhip_aot_shuffle_scales(const uint8_t* plain, int64_t rows,
                                                        int64_t columns, const char* layout,
                                                        uint8_t* shuffled, pyhip_aot_error* error);

/* One matrix of a checkpoint with 4-bit integer weights, as its file holds it. It has n output and
 * k input channels, and g = k / group groups, rounded up.
 *
 *   layout             codes                   zeros                      scales
 *   "awq"              qweight [k, n/8]        qzeros [g, n/8]            scales [g, n]
 *   "gptq", "gptq_v2"  qweight [k/8, n]        qzeros [g, n/8]            scales [g, n]
 *   "pack-quantized"   weight_packed [n, k/8]  weight_zero_point [n/8, g] weight_scale [n, g] */
typedef struct pyhip_aot_int4_checkpoint {
  const char*
      layout;   /* AWQ's version "gemm"; GPTQ's checkpoint_format; compressed-tensors' format */
  int64_t bits; /* as the file's configuration says; only 4 is read */
  int64_t n;
  int64_t k;
  int64_t group; /* -1 for all of k */
  const int32_t* codes;
  const int32_t* zeros; /* NULL for symmetric weights */
  const void* scales;
  const char* scale_dtype;
  const int32_t* g_idx; /* [k], the group of each input channel; NULL if they are in order */
  /* A tensor-parallel rank's part of n and of k. A count of 0 takes all from the first on. */
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
} pyhip_aot_int4_checkpoint;

/* The fields of gemm_int4 for the converted part. */
typedef struct pyhip_aot_int4_shape {
  int64_t n;
  int64_t k;
  int64_t group;
  int64_t is_reordered; /* if not 0, `a` must first go through gather_columns with `order` */
} pyhip_aot_int4_shape;

PYHIP_AOT_API pyhip_aot_status
pyhip_aot_converted_int4_shape(const pyhip_aot_int4_checkpoint* checkpoint,
                               pyhip_aot_int4_shape* shape, pyhip_aot_error* error);

/* Writes gemm_int4's `b`, `b_scale` (in `dtype`, "bf16" or "fp16") and `b_zero` for that shape, and
 * `order` [k]: the column of the rank's `a` for each of b's, or -1. `order` may be NULL unless the
 * shape is reordered. */
PYHIP_AOT_API pyhip_aot_status pyhip_aot_convert_int4(const pyhip_aot_int4_checkpoint* checkpoint,
                                                      const char* dtype, uint8_t* b, void* b_scale,
                                                      uint8_t* b_zero, int32_t* order,
                                                      pyhip_aot_error* error);

#ifdef __cplusplus
}
#endif

#endif /* PYHIP_AOT_WEIGHTS_H_ */
