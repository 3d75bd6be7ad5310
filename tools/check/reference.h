// An op's reference plugin, applied to one problem.
#pragma once

#include <string>
#include <vector>

#include "pyhip_aot/reference.h"
#include "tools/check/device_problem.h"
#include "tools/support/files.h"

namespace pyhip_aot::tools {

struct Inputs {
  uint64_t seed = 1;
  bool exact = false;  // small integers, on which a result must match bit for bit

  bool operator==(const Inputs&) const = default;
};

// What some or all of an output's elements must be.
struct Expectation {
  std::vector<int64_t> elements;
  std::vector<double> values;
  std::vector<double> magnitudes;
  pyhip_aot_reference_tolerance tolerance;
  // The GPU's matrix unit is not exact even on small integers, so an exact result may be the
  // rounding of any sum within the tolerance's `terms`.
  bool sums_are_inexact = false;
};

class Reference {
 public:
  // `places` are plugins, or folders with an <op>.so; the stock ones are tried after them.
  Reference(const std::vector<fs::path>& places, const runtime::ResolvedProblem& problem,
            Inputs inputs);
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;

  const std::vector<HostTensor>& tensors() const { return tensors_; }

  // Every element if that takes a moment, and otherwise a sample that includes the edges.
  Expectation expect(const HostTensor& output) const;

  // What is wrong with an output whose tolerance is `reviewed`, or nothing. `results` has the bytes
  // of each tensor that the kernel may write.
  std::string review(const HostTensor& output, std::vector<std::string>& results) const;

 private:
  void check(const char* failure) const;
  std::vector<int64_t> choose_elements(const HostTensor& output) const;

  std::string op_;
  const pyhip_aot_reference* plugin_;
  uint64_t seed_;
  double flops_;
  std::vector<HostTensor> tensors_;
  std::vector<std::string> field_values_;
  std::vector<pyhip_aot_reference_field> raw_fields_;
  std::vector<pyhip_aot_reference_tensor> raw_tensors_;
  pyhip_aot_reference_problem raw_;
};

}  // namespace pyhip_aot::tools
