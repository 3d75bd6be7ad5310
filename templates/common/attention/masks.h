// Which keys a query sees, and what is done to its scores before the softmax.
#pragma once

#include "common/attention/key_range.h"
#include "common/attention/query_rows.h"
#include "prelude/lanes.h"
#include "prelude/math.h"

namespace pyhip_aot::device::attention {

// A mask gives the range() of keys that a tile's rows see, whether it shows_all() of some keys to
// every row, and what is seen_by() a token. Of that, from(origin).holds(key) tests key origin +
// key.

struct Sight {
  bool is_causal;
  i32 window_left;  // -1 for none
  i32 chunk;        // 0 for none
};

// Each token sees one run of the `shown` keys, which never moves back from one token to the next.
// Token t stands at key t + `shift`. Lengths, windows and chunks are at most 10^9.
class BandMask {
 public:
  using Seen = KeyRange;

  PYHIP_DEVICE BandMask(i32 first_token, i32 last_token, i32 shift, KeyRange shown, Sight sight)
      : sight_(sight), shift_(shift), shown_(shown) {
    const KeyRange first = seen_by(first_token);
    const KeyRange last = seen_by(last_token);
    by_any_ = {first.first, last.end};
    by_all_ = {last.first, first.end};
  }

  PYHIP_DEVICE KeyRange range() const { return by_any_; }

  PYHIP_DEVICE bool shows_all(i32 first_key, i32 count) const {
    return first_key >= by_all_.first && first_key + count <= by_all_.end;
  }

  PYHIP_DEVICE KeyRange seen_by(i32 token) const {
    const i32 position = token + shift_;
    KeyRange seen = shown_;
    if (sight_.window_left >= 0) seen.first = max(seen.first, position - sight_.window_left);
    if (sight_.is_causal) seen.end = min(seen.end, position + 1);
    if (sight_.chunk != 0) {
      const i32 start = position < 0 ? -sight_.chunk : position - position % sight_.chunk;
      seen = {max(seen.first, start), min(seen.end, start + sight_.chunk)};
    }
    return {seen.first, max(seen.end, 0)};
  }

 private:
  Sight sight_;
  i32 shift_;
  KeyRange shown_;
  KeyRange by_any_ = {};
  KeyRange by_all_ = {};
};

inline constexpr i32 most_drafts = 64;

// Few models have any of these, so kernels test for them at run time.
struct Bias {
  f32 softcap = 0;
  const f32* slopes = nullptr;  // by head
  const i64* drafts = nullptr;  // by token: a bit for each of the sequence's queries that it sees
  i32 shift = 0;

  PYHIP_DEVICE bool is_active() const {
    return softcap != 0 || slopes != nullptr || drafts != nullptr;
  }
};

// update(change) sets each of a lane's scores to change(score, its row, its key counted from
// `origin`), and query_of(row) says whose a row is. Scores are in units of log2.
template <i32 rows, class QueryOf, class Update>
PYHIP_DEVICE void apply(const Bias& bias, const QueryOf& query_of, i32 origin,
                        const Update& update) {
  const i32 first_own = bias.shift - origin;
  if (bias.softcap != 0) {
    const f32 cap = log2_e * bias.softcap;
    const f32 inverse = reciprocal(cap);
    update([&](f32 score, i32 /*row*/, i32 /*key*/) { return cap * tanh(score * inverse); });
  }
  if (bias.slopes != nullptr) {
    f32 slopes[rows];
    f32 positions[rows];
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      slopes[row] = log2_e * load_global<f32>(bias.slopes + query_of(row).head);
      positions[row] = static_cast<f32>(query_of(row).token + first_own);
    }
    update([&](f32 score, i32 row, i32 key) {
      return score - slopes[row] * abs(positions[row] - static_cast<f32>(key));
    });
  }
  if (bias.drafts != nullptr) {
    Vector<u32, 2> shown[rows];
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      shown[row] = load_global<Vector<u32, 2>>(bias.drafts + query_of(row).token);
      // The wait for this load must not leave the branch.
      pin(shown[row][0]);
      pin(shown[row][1]);
    }
    update([&](f32 score, i32 row, i32 key) {
      const u32 draft = key - first_own;
      const u32 is_shown = bit_cast<u64>(shown[row]) >> draft % most_drafts & 1;
      return (is_shown | draft / most_drafts) == 0 ? -infinity : score;
    });
  }
}

}  // namespace pyhip_aot::device::attention
