// qsa_indexer's first step: a token's four queries, and its block's key or its place in the ring.
// Each of the five takes 32 lanes, and lane i holds channels i, i + 32, i + 64 and i + 96.
#pragma once

#include "common/long_grid.h"
#include "common/squares.h"
#include "common/units.h"
#include "prelude/lanes.h"
#include "prelude/math.h"
#include "qsa_indexer/requests.h"

namespace pyhip_aot::device::qsa {

template <class Config>
class Prepare {
  using Arguments = typename Config::Arguments;
  using Quarters = Vector<f32, 4>;
  static constexpr i32 team_size = 32, axes = 3;

 public:
  using Shared = NoShared;

  // The queries fill whole waves, and one more wave has the key.
  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    if (block_number() >= static_cast<u32>(p.tokens)) return;
    const auto token = static_cast<i32>(block_number());
    const i32 axis = min(max(load_global<i32>(p.axis_map + member()), 0), axes - 1);
    if (wave_id() * wave_size >= heads * team_size) return keep_key(p, token, axis);

    const i32 head = thread_id() / team_size;
    const Quarters raw = load(p.qk + token * p.ld_qk + head * channels);
    const Quarters query = normed(p, raw, p.q_weight, position_on(p, axis, token));
    const i64 row = (i64{token} * heads + head) * channels;
    store(p.queries + row, query);
    if (p.q_out != nullptr) store(p.q_out + row, query);
  }

 private:
  static PYHIP_DEVICE i32 member() { return thread_id() % team_size; }
  static PYHIP_DEVICE f32 rounded(f32 value) { return to_f32(from_f32<bf16>(value)); }

  static PYHIP_DEVICE Quarters load(const bf16* row) {
    Quarters values{};
    PYHIP_UNROLL
    for (i32 i = 0; i < 4; ++i)
      values[i] = to_f32(load_global<bf16>(row + i * team_size + member()));
    return values;
  }

  static PYHIP_DEVICE void store(bf16* row, const Quarters& values) {
    PYHIP_UNROLL
    for (i32 i = 0; i < 4; ++i)
      store_global(row + i * team_size + member(), from_f32<bf16>(values[i]));
  }

  static PYHIP_DEVICE i64 position_on(const Arguments& p, i32 axis, i32 token) {
    return load_global<i64>(p.positions + axis * p.ld_positions + token);
  }

  // The norm and the rotation. A position that the table does not have gives NaN.
  static PYHIP_DEVICE Quarters normed(const Arguments& p, const Quarters& x, const bf16* weight,
                                      i64 position) {
    const bool is_known = position >= 0 && position < p.max_position;
    const i64 entry = (is_known ? position : 0) * 2 * team_size + member();
    const f32 cosine = rounded(load_real(p.cos_sin, p.cos_sin_dtype, entry));
    const f32 sine = is_known ? rounded(load_real(p.cos_sin, p.cos_sin_dtype, entry + team_size))
                              : bit_cast<f32>(0x7FC00000);
    const Squares own = squares_of([&](const auto& visit) {
      PYHIP_UNROLL
      for (const f32 value : x.items) visit(value);
    });
    const f32 factor = inverse_rms(across_lanes<1, team_size>(own, SumOfEach{}), channels, p.eps);
    const Quarters y =
        each([&](f32 v, f32 w) { return rounded(v * factor * (1 + w)); }, x, load(weight));
    return {{rounded(y[0] * cosine) - rounded(y[1] * sine),
             rounded(y[1] * cosine) + rounded(y[0] * sine), y[2], y[3]}};
  }

  static PYHIP_DEVICE void keep_key(const Arguments& p, i32 token, i32 axis) {
    const auto request = Request<Arguments>::around(p, token);
    if (!request.owns(token)) return;
    const i32 position = request.position(token);
    const u32 ring =
        min(load_global<u32>(p.ring_ids + request.index()), static_cast<u32>(p.rings - 1));
    const auto ring_row = [&](i32 back) {
      return i64{ring} * ring_rows + (position - back) % ring_rows;
    };
    const auto new_key = [&](i32 back) {
      return p.qk + (token - back) * p.ld_qk + heads * channels;
    };
    const bool is_writer = lane_id() < team_size;

    const i32 to_come = block_tokens - 1 - position % block_tokens;
    if (to_come > 0) {
      if (token + to_come < request.end_token() || !is_writer) return;
      store(p.key_state + ring_row(0) * channels, load(new_key(0)));
      if (member() < axes) {
        store_global(p.rope_state + ring_row(0) * axes + member(), position_on(p, member(), token));
      }
      return;
    }

    const i32 block = position / block_tokens;
    if (block >= request.blocks_seen(token)) return;
    constexpr i32 oldest = block_tokens - 1;
    Quarters sum{};
    PYHIP_UNROLL
    for (i32 back = oldest; back >= 0; --back) {
      const bool is_new = request.owns(token - back);
      sum =
          each(Sum{}, sum, load(is_new ? new_key(back) : p.key_state + ring_row(back) * channels));
    }
    const i64 turn = request.owns(token - oldest)
                         ? position_on(p, axis, token - oldest)
                         : load_global<i64>(p.rope_state + ring_row(oldest) * axes + axis);
    const Quarters mean = each([](f32 total) { return rounded(total / block_tokens); }, sum);
    const Quarters key = normed(p, mean, p.k_weight, turn);
    const i64 row =
        request.first_row_of(request.page_id(block / page_blocks)) + block % page_blocks;
    if (is_writer) store(p.compressed + row * channels, key);
  }
};

}  // namespace pyhip_aot::device::qsa
