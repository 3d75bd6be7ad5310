// The queries of a block, and where their results go.
#pragma once

#include "common/attention/exponentials.h"
#include "common/attention/masks.h"
#include "common/chunks.h"

namespace pyhip_aot::device::attention {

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
  Bias bias = {};

  // From a product to a score in units of log2.
  PYHIP_DEVICE f32 log2_scale(Query query) const {
    return scale * log2_e * (own_scale.data == nullptr ? 1 : load_global<f32>(own_scale.at(query)));
  }
};

// What a main loop needs only at its end, or seldom. It asks for these when it does, so that a
// kernel that is short of registers can keep them elsewhere.
struct BiasedRows {
  QueryRows rows;
  Bias bias;
};

// A tile's rows in the workspace.
struct PartialResults {
  f32* o = nullptr;
  f32* lse = nullptr;
};

template <class T>
struct Results {
  ByQuery<T> o = {};
  i32 channels = 0;
  bool is_aligned = false;
  ByQuery<f32> lse = {};       // may be null
  const f32* sinks = nullptr;  // by head
  f32 scale = 1;
  PartialResults partial = {};  // unless null, they take the place of `o` and `lse`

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

  PYHIP_DEVICE void store_log(Query query, u32 row, const Exponentials& total) const {
    if (partial.o != nullptr) {
      store_global(partial.lse + row, total.natural_log());
    } else if (lse.data != nullptr) {
      store_global(lse.at(query), total.natural_log());
    }
  }
};

}  // namespace pyhip_aot::device::attention
