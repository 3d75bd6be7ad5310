#include "runtime/select/miss_reporter.h"

#include "runtime/error.h"

namespace pyhip_aot::runtime {

MissReporter::MissReporter(const pyhip_aot_device_options& options, std::string_view target,
                           int64_t cus)
    : callback_(options.on_miss), user_data_(options.user_data), target_(target), cus_(cus) {
  constexpr uint64_t kDefaultLogBytes = 1U << 20;
  if (options.miss_log == nullptr) return;
  log_.emplace(options.miss_log,
               options.max_miss_log_bytes != 0 ? options.max_miss_log_bytes : kDefaultLogBytes);
}

void MissReporter::report(const ResolvedProblem& problem, pyhip_aot_match match) {
  const ProblemType& type = problem.type();
  const std::array<int64_t, 2> identity = {
      symbol(type.op()),
      static_cast<int64_t>(hash_words(problem.fields().data(), type.key_count()))};
  if (!seen_.add(hash_words(identity.data(), identity.size()))) return;
  const std::string key = type.to_text(problem.fields(), type.key_count());
  if (log_) log_->append(concat(type.op(), " ", key, " target=", target_, " cus=", cus_, "\n"));
  if (callback_ != nullptr) callback_(user_data_, type.op().c_str(), key.c_str(), match);
}

}  // namespace pyhip_aot::runtime
