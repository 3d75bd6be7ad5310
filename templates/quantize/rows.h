// Quantises to bytes with a scale for each row or for the whole tensor. A block takes every
// `blocks`-th row.
#pragma once

#include "quantize/values.h"

namespace pyhip_aot::device::quantize {

template <class Config>
struct RowKernel {
  using Arguments = typename Config::Arguments;
  static constexpr i32 waves = Config::threads / wave_size;

  struct Shared {
    u32 largest[waves];
  };

 protected:
  template <class Visit>
  static PYHIP_DEVICE void for_each_eight(const Arguments& p, u32 row, const Visit& visit) {
    PYHIP_NO_UNROLL
    for (u32 column = 8 * thread_id(); column < static_cast<u32>(p.k);
         column += 8 * Config::threads) {
      visit(column, load_eight(p, row, column));
    }
  }

  // Of the thread's own values.
  static PYHIP_DEVICE u32 largest_in_row(const Arguments& p, u32 row) {
    u32 largest = 0;
    for_each_eight(p, row, [&](u32 /*column*/, const Eight& values) {
      largest = max(largest, largest_magnitude(values));
    });
    return largest;
  }

  static PYHIP_DEVICE u32 largest_in_block(Shared& shared, u32 own) {
    u32 largest = across_wave(own, Largest{});
    if (lane_id() == 0) store_shared(&shared.largest[wave_id()], largest);
    barrier();
    PYHIP_UNROLL
    for (const u32& other : shared.largest) largest = max(largest, load_shared<u32>(&other));
    barrier();
    return largest;
  }
};

// The first pass for a tensor's scale: each block writes the largest magnitude of its rows.
template <class Config>
struct Survey : RowKernel<Config> {
  using Base = RowKernel<Config>;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, typename Base::Shared& shared) {
    survey(p, shared, [](u32 /*row*/) { return true; });
  }

 protected:
  template <class Counts>
  static PYHIP_DEVICE void survey(const typename Config::Arguments& p,
                                  typename Base::Shared& shared, const Counts& counts) {
    u32 largest = 0;
    for (u32 row = block_x(); row < static_cast<u32>(p.m); row += p.blocks) {
      const u32 own = Base::largest_in_row(p, row);  // either way, so that the loads overlap
      largest = counts(row) ? max(largest, own) : largest;
    }
    largest = Base::largest_in_block(shared, largest);
    if (thread_id() == 0) store_global(p.surveyed + block_x(), largest);
  }
};

// With a static scale, or `surveys` above 0, every row takes the one scale. Otherwise it is read
// twice, the second time from the cache.
template <class Config>
struct Rows : RowKernel<Config> {
  using Base = RowKernel<Config>;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, typename Base::Shared& shared) {
    u32 surveyed = 0;
    for (i32 i = thread_id(); i < p.surveys; i += Config::threads) {
      surveyed = max(surveyed, load_global<u32>(p.surveyed + i));
    }
    // An empty tensor has a scale too.
    for (u32 row = block_x(); row < static_cast<u32>(max(p.m, 1)); row += p.blocks) {
      const bool is_static = p.static_scale != nullptr;
      const auto fitted = [&] {
        const u32 own = p.surveys > 0 ? surveyed : Base::largest_in_row(p, row);
        return ByteGroup::fitting(p, Base::largest_in_block(shared, own));
      };
      const ByteGroup group =
          is_static ? ByteGroup(p.format, load_global<f32>(p.static_scale)) : fitted();
      if (thread_id() == 0 && ((p.surveys == 0 && !is_static) || row == 0))
        store_global(p.scale + row, group.scale());
      if (p.m == 0) return;
      Base::for_each_eight(p, row, [&](u32 column, const Eight& values) {
        store_codes(p.y + row * p.ldy + column, group.encode(values), p.k - column);
      });
    }
  }
};

}  // namespace pyhip_aot::device::quantize
