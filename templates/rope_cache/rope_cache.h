// rope_cache: a thread takes `width` channels of one head of q, k or v.
#pragma once

#include "common/long_grid.h"
#include "common/squares.h"
#include "common/team.h"
#include "common/units.h"
#include "prelude/fp8.h"

namespace pyhip_aot::device::rows {

template <class Config>
class RopeCache {
  using Arguments = typename Config::Arguments;
  static constexpr i32 width = Config::takes_any != 0 ? 1 : 8;
  using Values = Vector<f32, width>;

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    const i64 token = block_number() / p.token_blocks;
    const u32 column = (block_number() % p.token_blocks * Config::threads + thread_id()) * width;
    const auto channel = static_cast<i32>(column % p.d);
    if (token >= p.tokens) return;
    // Threads past the last head repeat it, since their wave may have a norm to work out.
    const i32 heads = p.heads + 2 * p.kv_heads;
    const i32 head = min<i32>(column / p.d, heads - 1);
    const i64 position = p.rotary_dim > 0 ? load_global<i64>(p.positions + token) : 0;
    const i64 slot = p.is_paged != 0 ? load_global<i64>(p.slots + token) : 0;

    with_half_type(p.dtype, [&]<class T>(T) {
      const bool is_value = head >= p.heads + p.kv_heads;
      const void* weights = is_value ? nullptr : head < p.heads ? p.q_norm : p.k_norm;
      Head<T> own{static_cast<const T*>(p.qkv) + token * p.ld_qkv + head * p.d,
                  static_cast<const T*>(weights), static_cast<f32>(p.gemma)};
      if (p.q_norm != nullptr || p.k_norm != nullptr)
        own.factor = inverse_rms_of(p, own.first, channel);
      if (column >= static_cast<u32>(heads * p.d)) return;

      Values values = own.at(channel);
      if (!is_value && channel < p.rotary_dim) values = rotated(p, values, own, channel, position);
      const i32 kv_head = (head - p.heads) % p.kv_heads;
      if (head < p.heads) {
        T* q = static_cast<T*>(p.q) + token * p.q_row_stride + head * p.q_head_stride;
        Unit<T, width>::rounding(values).store(q + channel);
      } else if (p.is_paged == 0) {
        T* row = static_cast<T*>(is_value ? p.v : p.k) + token * (is_value ? p.ld_v : p.ld_k);
        Unit<T, width>::rounding(values).store(row + kv_head * p.d + channel);
      } else if (slot >= 0 && slot < i64{p.pages} * p.page_size) {
        store_in_cache<T>(read_anew(p), values, is_value, slot, kv_head, channel);
      }
    });
  }

 private:
  template <class T>
  struct Head {
    const T* first;
    const T* weights;  // of its norm, or null
    f32 weight_offset;
    f32 factor = 1;

    PYHIP_DEVICE Values at(i32 channel) const {
      const Values values = Unit<T, width>::load(first + channel).values();
      if (weights == nullptr) return values;
      return each([&](f32 x, f32 weight) { return x * factor * (weight + weight_offset); }, values,
                  Unit<T, width>::load(weights + channel).values());
    }
  };

  // A head's threads pool their squares if they are a power of two within a wave. Otherwise each
  // reads the whole head.
  template <class T>
  static PYHIP_DEVICE f32 inverse_rms_of(const Arguments& p, const T* head, i32 channel) {
    const i32 threads = p.d / width;
    const bool pools = threads <= wave_size && (threads & (threads - 1)) == 0;
    const Squares own = squares_of([&](const auto& visit) {
      PYHIP_NO_UNROLL
      for (i32 c = pools ? channel : 0; c < (pools ? channel + width : p.d); c += width) {
        const Values values = Unit<T, width>::load(head + c).values();
        PYHIP_UNROLL
        for (const f32 value : values.items) visit(value);
      }
    });
    return inverse_rms(across_small_team(own, SumOfEach{}, pools ? threads : 1),
                       static_cast<f32>(p.d), p.eps);
  }

  // The `count` entries of cos_sin from `index`.
  template <i32 count>
  static PYHIP_DEVICE Vector<f32, count> table(const Arguments& p, i64 index) {
    Vector<f32, count> entries{};
    with_real_type(p.cos_sin_dtype, [&]<class T>(T) {
      constexpr i32 step = min<i32>(count, chunk_bytes / sizeof(T));
      PYHIP_UNROLL
      for (i32 first = 0; first < count; first += step) {
        const auto part = Unit<T, step>::load(static_cast<const T*>(p.cos_sin) + index + first);
        PYHIP_UNROLL
        for (i32 i = 0; i < step; ++i) entries[first + i] = part.values()[i];
      }
    });
    return entries;
  }

  // A position that the table does not have gives NaN.
  template <class T>
  static PYHIP_DEVICE Values rotated(const Arguments& p, const Values& values, const Head<T>& head,
                                     i32 channel, i64 position) {
    const i32 half = p.rotary_dim / 2;
    const bool is_known = position >= 0 && position < p.max_position;
    const i64 row = is_known ? position * p.ld_cos_sin : 0;
    Values result{};
    if (p.turns_pairs == 0 || width == 1) {
      const bool is_second = p.turns_pairs != 0 ? channel % 2 != 0 : channel >= half;
      const i32 distance = p.turns_pairs != 0 ? 1 : half;
      const i32 pair = p.turns_pairs != 0 ? channel / 2 : channel - (is_second ? half : 0);
      const Values partner = head.at(channel + (is_second ? -distance : distance));
      const auto turn = [&](f32 x, f32 other, f32 cosine, f32 sine) {
        return x * cosine + (is_second ? other : -other) * sine;
      };
      result = each(turn, values, partner, table<width>(p, row + pair),
                    table<width>(p, row + half + pair));
    } else if constexpr (width > 1) {
      const auto cosines = table<width / 2>(p, row + channel / 2);
      const auto sines = table<width / 2>(p, row + half + channel / 2);
      PYHIP_UNROLL
      for (i32 i = 0; i < width; ++i) {
        const f32 other = i % 2 != 0 ? values[i - 1] : -values[i + 1];
        result[i] = values[i] * cosines[i / 2] + other * sines[i / 2];
      }
    }
    return each([&](f32 x) { return is_known ? x : bit_cast<f32>(0x7FC00000); }, result);
  }

  template <class T>
  static PYHIP_DEVICE void store_in_cache(const Arguments& p, const Values& values, bool is_value,
                                          i64 slot, i32 head, i32 channel) {
    if (p.cache_dtype == p.dtype) {
      const auto rounded = bit_cast<Vector<T, width>>(Unit<T, width>::rounding(values));
      return scatter(p, rounded, is_value, slot, head, channel);
    }
    const Fp8Format format(p.cache_dtype);
    const f32 scale = load_global<f32>(is_value ? p.v_scale : p.k_scale);
    Vector<u8, width> codes{};
    PYHIP_UNROLL
    for (i32 i = 0; i < width; ++i) codes[i] = format.encode(values[i] / scale);
    scatter(p, codes, is_value, slot, head, channel);
  }

  template <class Stored>
  static PYHIP_DEVICE void scatter(const Arguments& p, const Vector<Stored, width>& stored,
                                   bool is_value, i64 slot, i32 head, i32 channel) {
    constexpr i32 x = chunk_bytes / sizeof(Stored);
    const i64 page = slot / p.page_size;
    const auto t = static_cast<i32>(slot % p.page_size);
    if (!is_value) {
      Stored* key = static_cast<Stored*>(p.k_cache) + page * p.k_page_stride + head * p.k_head_step;
      return store_global(key + t * p.k_slot_step + channel / x * p.k_column_step + channel % x,
                          stored);
    }
    Stored* value = static_cast<Stored*>(p.v_cache) + page * p.v_page_stride + head * p.v_head_step;
    if (p.is_nhd != 0) return store_global(value + t * p.v_slot_step + channel, stored);
    value += t / x * x * p.v_slot_step + t % x;
    PYHIP_UNROLL
    for (i32 i = 0; i < width; ++i)
      store_global(value + (channel + i) * p.v_column_step, stored[i]);
  }
};

}  // namespace pyhip_aot::device::rows
