// Writes an NVFP4 matrix as dense bf16, which holds every scaled code exactly. A thread takes
// eight.
#pragma once

#include "common/matrix.h"
#include "common/mxfp4.h"
#include "prelude/fp8.h"
#include "prelude/tma.h"

namespace pyhip_aot::device::gemm_nvfp4 {

template <class Config>
struct Decode {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const u32 index = static_cast<u32>(block_x()) * Config::threads + thread_id();
    const u32 row_words = p.k / 8;
    const Place word{index / row_words, index % row_words};
    hopper::wait_for_previous_kernel();
    hopper::let_next_kernel_start();
    if (word.row >= static_cast<u32>(p.rows)) return;

    const Matrix<const u8> scales{p.scales, p.ld_scales, p.rows, p.k / 16,
                                  scale_order(p.scale_layout)};
    const u32 scale = load_global<u8>(scales.at({word.row, word.column / 2}));
    const u32 codes = load_global<u32>(p.codes + word.row * p.ld_codes + i64{4} * word.column);
    const mxfp4::Decoder decode(Fp8Format(symbol("e4m3fn")).decode(scale));
    store_global(p.values + i64{8} * index, decode(codes));
  }
};

}  // namespace pyhip_aot::device::gemm_nvfp4
