// Judges an output by the rules in pyhip_aot/reference.h.
#pragma once

#include <string>
#include <string_view>

#include "tools/check/reference.h"

namespace pyhip_aot::tools {

struct Verdict {
  std::string fault;  // empty if it passes
  double error = 0;   // relative, in the 2-norm
};

Verdict compare_with_reference(const HostTensor& tensor, std::string_view output,
                               const Expectation& expectation);

// Every element, against another kernel's output that has passed at the sampled ones.
Verdict compare_with_baseline(const HostTensor& tensor, std::string_view output,
                              std::string_view baseline, const Expectation& sampled);

}  // namespace pyhip_aot::tools
