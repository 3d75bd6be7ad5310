// What happens to the sorted rows before, between and after the two products.
#pragma once

#include "common/long_grid.h"
#include "common/output.h"
#include "common/splits.h"
#include "common/units.h"
#include "moe/route.h"

namespace pyhip_aot::device::moe {

PYHIP_DEVICE RowOwner owner_of(const void* owners, u32 row) {
  return load_global<RowOwner>(static_cast<const RowOwner*>(owners) + row);
}

// run += the expert's bias from `column` on, where a row has `count` more.
PYHIP_DEVICE void add_bias(Run& run, const void* bias, i32 dtype, i64 first, u32 count) {
  if (bias == nullptr) return;
  PYHIP_UNROLL
  for (u32 i = 0; i < Run::size; ++i) {
    const auto bits = load_global<u16>(static_cast<const u16*>(bias) + first + min(i, count - 1));
    run[i] += dtype == symbol("bf16") ? to_f32(bf16{bits}) : to_f32(fp16{bits});
  }
}

// A block copies a token's values and scales to one of its sorted rows.
template <class Config>
struct Gather {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const i64 row = block_x();
    const i64 token = owner_of(p.owners, row).token;
    if (token < 0) return;
    const u8* values = p.quantises != 0 ? p.x_codes : static_cast<const u8*>(p.x);
    copy(p.sorted_codes + row * p.sorted_stride, values + token * p.x_stride, p.x_row_bytes);
    copy(p.sorted_scales + row * p.scale_bytes, p.x_scales + token * p.scale_bytes, p.scale_bytes);
  }

 private:
  static PYHIP_DEVICE void copy(u8* to, const u8* from, u32 bytes) {
    const bool is_aligned =
        (reinterpret_cast<u64>(to) | reinterpret_cast<u64>(from)) % chunk_bytes == 0;
    const u32 wide_bytes = is_aligned ? bytes / chunk_bytes * chunk_bytes : 0;
    for (u32 at = thread_id() * chunk_bytes; at < wide_bytes; at += Config::threads * chunk_bytes) {
      store_global(to + at, load_global<Chunk>(from + at));
    }
    for (u32 at = wide_bytes + thread_id(); at < bytes; at += Config::threads) {
      store_global(to + at, load_global<u8>(from + at));
    }
  }
};

// h from the sums of the first product. A row with no expert gets zeros, so that it has no say in a
// scale for all of h.
template <class Config>
struct Activate {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const Place place = run_in_rows<Config::threads>(block_number(), p.inter);
    if (place.row >= static_cast<u32>(p.slots)) return;
    const i64 expert = owner_of(p.owners, place.row).expert;
    Run h{};
    if (expert >= 0) {
      h = projected(p, expert, place, 0);
      if (p.gated != 0) {
        h = gated(p.activation, h, projected(p, expert, place, p.inter));
      } else {
        activate_hidden(p.activation, h);
      }
    }
    with_half_type(p.dtype, [&]<class T>(T) {
      store_global(static_cast<T*>(p.h) + place.row * p.h_stride + place.column, rounded<T>(h));
    });
  }

 private:
  static PYHIP_DEVICE Run projected(const typename Config::Arguments& p, i64 expert, Place place,
                                    u32 half) {
    const f32* first = p.sums + place.row * p.sums_stride + half + place.column;
    const i64 split_stride = p.slots * p.sums_stride;
    const u32 count = p.inter - place.column;
    Run run{};
    if (p.inter % Run::size == 0) {
      run = sum_of_splits(first, split_stride, p.splits);
    } else {
      PYHIP_UNROLL
      for (u32 i = 0; i < Run::size; ++i) {
        if (i < count) run[i] = sum_of_splits<Vector<f32, 1>>(first + i, split_stride, p.splits)[0];
      }
    }
    add_bias(run, p.b1, p.dtype, expert * (p.gated + 1) * p.inter + half + place.column, count);
    return run;
  }
};

// Some `columns` of y from the sums of the second product, always in the same order.
template <class Config>
class Combine {
  using Arguments = typename Config::Arguments;
  static constexpr i32 together = 8;  // slots whose loads are in flight at once

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    const Place place = run_in_rows<Config::threads>(block_number(), p.columns);
    if (place.row >= static_cast<u32>(p.tokens)) return;
    Run total{};
    const u32 end = (place.row + 1) * p.topk;
    PYHIP_NO_UNROLL
    for (u32 first = place.row * p.topk; first < end; first += together) {
      i32 rows[together];
      f32 weights[together];
      PYHIP_UNROLL
      for (i32 i = 0; i < together; ++i) {
        rows[i] = load_global<i32>(p.row_of_slot + min(first + i, end - 1));
        weights[i] = load_global<f32>(p.topk_weight + min(first + i, end - 1));
      }
      // A slot with no row reads the first, where a branch would make each load wait for the last.
      const auto add_weighted = [&](const auto& term_of_row) {
        Run terms[together];
        PYHIP_UNROLL
        for (i32 i = 0; i < together; ++i) terms[i] = term_of_row(max(rows[i], 0));
        PYHIP_UNROLL
        for (i32 i = 0; i < together; ++i) {
          const bool counts = first + i < end && rows[i] >= 0;
          total = each([&](f32 sum, f32 term) { return counts ? sum + weights[i] * term : sum; },
                       total, terms[i]);
        }
      };
      PYHIP_NO_UNROLL
      for (i32 split = 0; split < p.splits; ++split) {
        const f32* sums = p.sums + split * p.sums_stride * p.slots + place.column;
        add_weighted([&](i32 row) { return load_global<Run>(sums + row * p.sums_stride); });
      }
      if (p.b2 != nullptr) add_weighted([&](i32 row) { return bias_of(p, row, place.column); });
    }
    plain_output(p.y, p.ldy, p.tokens, p.columns, p.dtype).take(place, total);
  }

 private:
  static PYHIP_DEVICE Run bias_of(const Arguments& p, i32 row, u32 column) {
    const i64 expert = max(owner_of(p.owners, row).expert, 0);
    Run bias{};
    add_bias(bias, p.b2, p.dtype, expert * p.hidden + column, p.columns - column);
    return bias;
  }
};

}  // namespace pyhip_aot::device::moe
