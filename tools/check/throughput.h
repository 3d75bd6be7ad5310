// The rates that a time implies for a problem.
#pragma once

#include "runtime/problem.h"

namespace pyhip_aot::tools {

struct Throughput {
  double tflops;
  double gbps;  // counting each tensor once
};

inline Throughput throughput(const runtime::ResolvedProblem& problem, double us) {
  const auto bytes = static_cast<double>(problem.bytes());
  return {static_cast<double>(problem[problem.type().signature().flops()]) / us / 1e6,
          bytes / us / 1e3};
}

}  // namespace pyhip_aot::tools
