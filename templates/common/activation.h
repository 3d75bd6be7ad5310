// Activations. Each keeps a NaN.
#pragma once

#include "prelude/math.h"

namespace pyhip_aot::device {

PYHIP_DEVICE f32 relu(f32 x) { return x < 0 ? 0.0F : x; }
PYHIP_DEVICE f32 relu2(f32 x) { return relu(x) * relu(x); }
PYHIP_DEVICE f32 silu(f32 x) { return x * sigmoid(x); }
PYHIP_DEVICE f32 gelu(f32 x) { return 0.5F * x * erfc(-0.707106781F * x); }

// (1 + tanh(y)) / 2 is sigmoid(2y), which loses nothing to cancellation.
PYHIP_DEVICE f32 gelu_tanh(f32 x) {
  return x * sigmoid(1.59576912F * x * (1.0F + 0.044715F * x * x));
}

// Applies the activation that a symbol names; any other leaves the values as they are.
template <i32 count>
PYHIP_DEVICE void activate(i32 activation, Vector<f32, count>& values) {
  const auto apply = [&](const auto& function) {
    PYHIP_UNROLL
    for (f32& value : values.items) value = function(value);
  };
  if (activation == symbol("relu")) apply([](f32 x) { return relu(x); });
  if (activation == symbol("silu")) apply([](f32 x) { return silu(x); });
  if (activation == symbol("gelu")) apply([](f32 x) { return gelu(x); });
  if (activation == symbol("gelu_tanh")) apply([](f32 x) { return gelu_tanh(x); });
}

// gpt-oss's gated activation, with its clamps.
PYHIP_DEVICE f32 swiglu(f32 gate, f32 up) {
  gate = gate > 7 ? 7.0F : gate;
  up = up > 7 ? 7.0F : (up < -7 ? -7.0F : up);
  return gate * sigmoid(1.702F * gate) * (up + 1);
}

// With the one that only an MLP's own activation may be, and no GEMM's.
template <i32 count>
PYHIP_DEVICE void activate_hidden(i32 activation, Vector<f32, count>& values) {
  if (activation != symbol("relu2")) return activate(activation, values);
  PYHIP_UNROLL
  for (f32& value : values.items) value = relu2(value);
}

// activation(gate) * up, or swiglu.
template <i32 count>
PYHIP_DEVICE Vector<f32, count> gated(i32 activation, Vector<f32, count> gate,
                                      const Vector<f32, count>& up) {
  if (activation == symbol("swiglu")) {
    PYHIP_UNROLL
    for (i32 i = 0; i < count; ++i) gate[i] = swiglu(gate[i], up[i]);
    return gate;
  }
  activate_hidden(activation, gate);
  PYHIP_UNROLL
  for (i32 i = 0; i < count; ++i) gate[i] *= up[i];
  return gate;
}

}  // namespace pyhip_aot::device
