// mla_cache. A block takes a token, and a thread two neighbouring channels.
#pragma once

#include "common/squares.h"
#include "common/team.h"
#include "common/units.h"
#include "prelude/fp8.h"
#include "prelude/math.h"

namespace pyhip_aot::device::mla_cache {

template <class Config>
class Token {
  using Arguments = typename Config::Arguments;
  static constexpr i32 latent = 512, pairs = 32;
  static_assert(2 * Config::threads == latent);

 public:
  struct Shared {
    Squares squares[Config::threads / wave_size];
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    with_half_type(p.dtype, [&]<class T>(T) { process<T>(p, shared); });
  }

 private:
  struct Pair {
    f32 even;
    f32 odd;
  };

  template <class T>
  static PYHIP_DEVICE Pair load(const T* first) {
    return {to_f32(load_global<T>(first)), to_f32(load_global<T>(first + 1))};
  }

  template <class T>
  static PYHIP_DEVICE void store(T* first, Pair pair) {
    store_global(first, from_f32<T>(pair.even));
    store_global(first + 1, from_f32<T>(pair.odd));
  }

  template <class T>
  static PYHIP_DEVICE void store_in_cache(const Arguments& p, i64 element, Pair pair) {
    if (p.cache_dtype == p.dtype) return store(static_cast<T*>(p.kv_cache) + element, pair);
    const Fp8Format format(p.cache_dtype);
    const f32 scale = load_global<f32>(p.kv_scale);
    u8* first = static_cast<u8*>(p.kv_cache) + element;
    store_global(first, static_cast<u8>(format.encode(pair.even / scale)));
    store_global(first + 1, static_cast<u8>(format.encode(pair.odd / scale)));
  }

  template <class T>
  static PYHIP_DEVICE void process(const Arguments& p, Shared& shared) {
    const i64 token = block_x();
    const i32 pair = thread_id() % pairs;
    const i64 position =
        min<i64>(max<i64>(load_global<i64>(p.positions + token), 0), p.max_position - 1);
    const f32 cosine = load_global<f32>(p.cos_sin + position * 2 * pairs + pair);
    const f32 sine = load_global<f32>(p.cos_sin + (position * 2 + 1) * pairs + pair);
    const auto turned = [&](Pair x) {
      return Pair{x.even * cosine - x.odd * sine, x.odd * cosine + x.even * sine};
    };

    const T* q = static_cast<const T*>(p.q) + token * p.q_row_stride + 2 * pair;
    T* q_out = static_cast<T*>(p.q_out) + token * p.out_row_stride + 2 * pair;
    for (i32 head = thread_id() / pairs; head < p.heads; head += Config::threads / pairs) {
      store(q_out + head * p.out_head_stride, turned(load(q + head * p.q_head_stride)));
    }

    const i64 slot = load_global<i64>(p.slots + token);
    if (slot < 0 || slot >= i64{p.pages} * p.page_size) return;
    const T* kv = static_cast<const T*>(p.kv) + token * p.ld_kv + 2 * thread_id();
    const i64 cached =
        slot / p.page_size * p.page_stride + slot % p.page_size * p.slot_stride + 2 * thread_id();
    if (thread_id() < pairs) store_in_cache<T>(p, cached + latent, turned(load(kv + latent)));
    const Pair x = load(kv);
    const Pair weight = load(static_cast<const T*>(p.weight) + 2 * thread_id());
    const Squares own = squares_of([&](const auto& visit) { visit(x.even), visit(x.odd); });
    const f32 factor =
        inverse_rms(across_team(own, SumOfEach{}, Config::threads, shared.squares), latent, p.eps);
    store_in_cache<T>(p, cached, Pair{x.even * factor * weight.even, x.odd * factor * weight.odd});
  }
};

}  // namespace pyhip_aot::device::mla_cache
