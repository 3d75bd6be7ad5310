// For references of ops that fill an FP8 cache. Its codes are compared exactly, so the inputs are
// such that they do not depend on how a kernel fuses its products or takes a root.
#pragma once

#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {

// To 8 bits, so that products with 16-bit values are exact in f32.
inline void shorten(RealTensor& factors) {
  for (int64_t i = 0; i < factors.size(); ++i)
    factors.set(i, kBf16.decode(kBf16.encode(factors[i])));
}

// With one power of two of either sign, so large that eps is lost beside its square.
inline void fill_with_exact_rms(RealTensor& tensor, int64_t first, int64_t count, Random& random) {
  const double size = std::exp2(random.between(12, 14));
  for (int64_t i = 0; i < count; ++i)
    tensor.set(first + i, random.between(0, 1) == 0 ? size : -size);
}

inline Expected code_of(const Expected& value, double scale, const E4m3& format) {
  const float scaled = static_cast<float>(value.value) / static_cast<float>(scale);
  return {static_cast<double>(format.encode(scaled)), 0};
}

}  // namespace pyhip_aot::reference
