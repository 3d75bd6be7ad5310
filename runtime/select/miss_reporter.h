// Tells the caller, once each, of the problems that the tables do not hold.
#pragma once

#include <atomic>
#include <string>

#include "runtime/problem.h"
#include "runtime/word_cache.h"

namespace pyhip_aot::runtime {

class MissReporter {
 public:
  MissReporter(const pyhip_aot_device_options& options, std::string_view target, int64_t cus);
  MissReporter(const MissReporter&) = delete;
  MissReporter& operator=(const MissReporter&) = delete;
  ~MissReporter();

  void report(const ResolvedProblem& problem, pyhip_aot_match match);

 private:
  bool is_new(uint64_t fingerprint);
  void append_to_log(const std::string& line);

  pyhip_aot_miss_callback callback_;
  void* user_data_;
  std::string target_;
  int64_t cus_;
  uint64_t max_log_bytes_;
  LazyWords seen_;
  std::atomic<uint32_t> seen_count_ = 0;
  int log_ = -1;
};

}  // namespace pyhip_aot::runtime
