// One decode step of a decoder layer, as a sequence of calls into the package.
#pragma once

#include <pyhip_aot/sequence.hpp>

#include "config.h"
#include "memory.h"

namespace decoder {

inline constexpr int64_t kPageSize = 64;

// What changes from step to step, all of it on the device, so that one graph serves every step.
struct Batch {
  int64_t size;
  int64_t max_pages;
  Bf16* x;
  int64_t* positions;
  int64_t* slots;
  int32_t* lengths;
  const int32_t* page_table;
};

// The layer's output is their sum, which the next layer's norm would take.
struct Outputs {
  const Bf16* residual;
  const Bf16* update;
};

struct Layer {
  Outputs outputs;
  // Adds the calls. The weights and buffers are in place already.
  std::function<void(pyhip_aot::Sequence&)> describe;
};

Layer make_layer(const Config& config, const Batch& batch, Memory& memory, bool has_fnuz);

}  // namespace decoder
