// Tells the caller, once each, of the problems that the tables do not hold.
#pragma once

#include <optional>
#include <string>

#include "runtime/problem.h"
#include "runtime/select/miss_log.h"

namespace pyhip_aot::runtime {

class MissReporter {
 public:
  MissReporter(const pyhip_aot_device_options& options, std::string_view target, int64_t cus);

  void report(const ResolvedProblem& problem, pyhip_aot_match match);

 private:
  pyhip_aot_miss_callback callback_;
  void* user_data_;
  std::string target_;
  int64_t cus_;
  Fingerprints seen_;
  std::optional<MissLog> log_;
};

}  // namespace pyhip_aot::runtime
