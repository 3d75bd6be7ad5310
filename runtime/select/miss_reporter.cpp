#include "runtime/select/miss_reporter.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "runtime/error.h"

namespace pyhip_aot::runtime {
namespace {

constexpr uint32_t kMaxReports = 1U << 16;
constexpr uint32_t kSeenSlots = 2 * kMaxReports;
constexpr uint64_t kDefaultLogBytes = 1U << 20;

}  // namespace

MissReporter::MissReporter(const pyhip_aot_device_options& options, std::string_view target,
                           int64_t cus)
    : callback_(options.on_miss),
      user_data_(options.user_data),
      target_(target),
      cus_(cus),
      max_log_bytes_(options.max_miss_log_bytes != 0 ? options.max_miss_log_bytes
                                                     : kDefaultLogBytes),
      seen_(kSeenSlots) {
  if (options.miss_log == nullptr) return;
  log_ = open(options.miss_log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (log_ < 0) {
    fail(PYHIP_AOT_IO_ERROR, "cannot write the miss log ", options.miss_log, ": ",
         std::generic_category().message(errno), "; name a file in a writable folder");
  }
}

MissReporter::~MissReporter() {
  if (log_ >= 0) close(log_);
}

bool MissReporter::is_new(uint64_t fingerprint) {
  const auto mark = static_cast<int64_t>(fingerprint | 1U);
  for (uint64_t slot = fingerprint >> 32; seen_count_ < kMaxReports; ++slot) {
    int64_t found = 0;
    if (seen_[slot % kSeenSlots].compare_exchange_strong(found, mark)) {
      ++seen_count_;
      return true;
    }
    if (found == mark) break;
  }
  return false;
}

// One write a line keeps the lines of several processes whole. A lost line must not fail a launch.
void MissReporter::append_to_log(const std::string& line) {
  struct stat status = {};
  if (fstat(log_, &status) != 0 || status.st_size + line.size() > max_log_bytes_) return;
  [[maybe_unused]] const ssize_t written = write(log_, line.data(), line.size());
}

void MissReporter::report(const ResolvedProblem& problem, pyhip_aot_match match) {
  const ProblemType& type = problem.type();
  const std::array<int64_t, 2> identity = {
      symbol(type.op()),
      static_cast<int64_t>(hash_words(problem.fields().data(), type.key_count()))};
  if (!is_new(hash_words(identity.data(), identity.size()))) return;
  const std::string key = type.to_text(problem.fields(), type.key_count());
  if (log_ >= 0)
    append_to_log(concat(type.op(), " ", key, " target=", target_, " cus=", cus_, "\n"));
  if (callback_ != nullptr) callback_(user_data_, type.op().c_str(), key.c_str(), match);
}

}  // namespace pyhip_aot::runtime
