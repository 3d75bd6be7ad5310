// The queries of a block, what they see, and where their results go.
#pragma once

#include "common/attention/exponentials.h"
#include "common/attention/loaders.h"

namespace pyhip_aot::device::attention {

struct Query {
  i32 token;  // of its sequence
  i32 head;
};

// The heads that share a KV head share its tiles too: a sequence's rows run through the `group`
// heads of each token in turn. A block's rows past the last repeat it.
struct QueryRows {
  i32 first_row;
  i32 tokens;
  i32 first_head;
  i32 group;

  PYHIP_DEVICE u32 count() const { return tokens * group - first_row; }

  PYHIP_DEVICE Query operator[](u32 row) const {
    const u32 index = first_row + min(row, count() - 1);
    return {static_cast<i32>(index / group), first_head + static_cast<i32>(index % group)};
  }
};

// A tensor that has something for each query of a sequence.
template <class T>
struct ByQuery {
  T* data;
  i64 token_stride;
  i64 head_stride;

  // A null tensor stays null.
  PYHIP_DEVICE ByQuery moved(i64 elements) const {
    return {data == nullptr ? nullptr : data + elements, token_stride, head_stride};
  }
  PYHIP_DEVICE ByQuery from_token(i64 token) const { return moved(token * token_stride); }
  PYHIP_DEVICE T* at(Query query) const {
    return data + query.token * token_stride + query.head * head_stride;
  }
};

template <class Stored>
struct Queries {
  QueryRows rows = {};
  ByQuery<const Stored> q = {};
  i32 channels = 0;
  bool is_aligned = false;
  f32 scale = 1;
  ByQuery<const f32> own_scale = {};  // a further factor, unless null

  // From a product to a score in units of log2.
  PYHIP_DEVICE f32 log2_scale(Query query) const {
    return scale * log2_e * (own_scale.data == nullptr ? 1 : load_global<f32>(own_scale.at(query)));
  }
};

template <class T>
struct Results {
  ByQuery<T> o = {};
  i32 channels = 0;
  bool is_aligned = false;
  ByQuery<f32> lse = {};       // may be null
  const f32* sinks = nullptr;  // by head
  f32 scale = 1;
  ByQuery<f32> partial = {};  // unless null, it takes the place of `o`

  // Adds the query's sink to `total`, and returns what its sums of values are multiplied by.
  PYHIP_DEVICE f32 finish(Query query, Exponentials& total) const {
    f32 factor = scale;
    if (sinks != nullptr) {
      const f32 sink = in_log2_units(load_global<f32>(sinks + query.head));
      factor *= total.raise_to(sink);
      total.add(sink);
    }
    return factor * reciprocal(total.sum);
  }

  // For one split of a context, whose results start at `token` of the arrays that Merge reads.
  PYHIP_DEVICE void make_partial(f32* all_o, f32* all_lse, i64 token, i64 heads) {
    partial = ByQuery<f32>{all_o, heads * channels, channels}.from_token(token);
    lse = ByQuery<f32>{all_lse, heads, 1}.from_token(token);
  }
};

// Token t sees the keys from t + low to t + high. Lengths and windows are at most 10^9.
class BandMask {
 public:
  PYHIP_DEVICE BandMask(const QueryRows& rows, i32 block_rows, i32 keys, bool is_causal,
                        i32 window_left)
      : low_(window_left >= 0 ? keys - rows.tokens - window_left : -unbounded),
        high_(is_causal ? keys - rows.tokens : unbounded),
        first_token_(rows[0].token),
        last_token_(rows[block_rows - 1].token),
        keys_(keys) {}

  // The keys that some row of the block sees.
  PYHIP_DEVICE KeyRange range() const {
    return {max(first_token_ + low_, 0), min(last_token_ + high_ + 1, keys_)};
  }

  PYHIP_DEVICE bool shows_all(i32 first_key, i32 count) const {
    return first_key >= last_token_ + low_ && first_key + count - 1 <= last_key(first_token_);
  }

  // The keys that a token sees, counted from `origin`.
  PYHIP_DEVICE KeyRange seen_by(i32 token, i32 origin) const {
    return {max(token + low_, 0) - origin, last_key(token) + 1 - origin};
  }

 private:
  static constexpr i32 unbounded = 1 << 30;

  PYHIP_DEVICE i32 last_key(i32 token) const { return min(token + high_, keys_ - 1); }

  i32 low_;
  i32 high_;
  i32 first_token_;
  i32 last_token_;
  i32 keys_;
};

}  // namespace pyhip_aot::device::attention
