// The rates that a time implies for a problem.
#pragma once

#include "runtime/problem.h"

namespace pyhip_aot::tools {

struct Throughput {
  double tflops;
  double gbps;  // counting each tensor once
};

inline Throughput throughput(const runtime::ResolvedProblem& problem, double us) {
  double bytes = 0;
  for (const format::Tensor* tensor : *problem.type().signature().tensors()) {
    double tensor_bytes = runtime::holds(problem[tensor->used()])
                              ? static_cast<double>(problem[tensor->element_bytes()])
                              : 0;
    for (const uint16_t extent : *tensor->shape())
      tensor_bytes *= static_cast<double>(problem[extent]);
    bytes += tensor_bytes;
  }
  return {static_cast<double>(problem[problem.type().signature().flops()]) / us / 1e6,
          bytes / us / 1e3};
}

}  // namespace pyhip_aot::tools
