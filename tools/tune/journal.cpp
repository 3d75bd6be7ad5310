#include "tools/tune/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include "tools/support/csv.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

enum Column : uint8_t { kDevice, kProblem, kConfig, kDigest, kPredictedUs, kUs, kDetail, kOutcome };

constexpr std::string_view kHeader =
    "device,problem,config,digest,predicted_us,us,detail,outcome\n";

bool lock_range(int file, int16_t kind, off_t start, off_t length) {
  struct flock range = {
      .l_type = kind, .l_whence = SEEK_SET, .l_start = start, .l_len = length, .l_pid = 0};
  return fcntl(file, F_SETLK, &range) == 0;
}

}  // namespace

Journal::Journal(const fs::path& folder) : path_(folder / "candidates.csv") {
  const FolderLock lock(folder);
  std::string text = fs::exists(path_) ? read_file(path_) : "";
  text.resize(text.rfind('\n') + 1);  // a kill may have cut the last line
  update_file(path_, text.empty() ? kHeader : text);
  for (std::string_view rest = text; !rest.empty();) {
    CsvCells line = split_csv_line(take_line(rest), ',');
    for (std::string& cell : line.cells) cell = std::string(free_text(cell));
    for (const auto outcome : {Finding::Outcome::kPassed, Finding::Outcome::kWrong,
                               Finding::Outcome::kFaulted, Finding::Outcome::kHung}) {
      if (line.at(kOutcome) != name_of(outcome)) continue;
      const std::vector<std::string>& cells = line.cells;
      findings_[{cells[kDevice], cells[kProblem], cells[kConfig], cells[kDigest]}] = {
          .outcome = outcome,
          .detail = cells[kDetail],
          .config = cells[kConfig],
          .us = parse_real(cells[kUs]).value_or(0)};
    }
  }
  file_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file_ < 0) refuse("cannot write {}", shown(path_));
}

Journal::~Journal() { close(file_); }

std::optional<Finding> Journal::recall(const JournalKey& key) const {
  const auto found = findings_.find(key);
  if (found == findings_.end()) return std::nullopt;
  return found->second;
}

bool Journal::has_seen(const std::string& device, const std::string& problem,
                       const std::string& config) const {
  const auto next = findings_.lower_bound({device, problem, config, ""});
  return next != findings_.end() &&
         std::tie(next->first.device, next->first.problem, next->first.config) ==
             std::tie(device, problem, config);
}

void Journal::record(const JournalKey& key, const Finding& finding, int64_t predicted_ns) {
  findings_[key] = finding;
  const std::string line =
      csv_line({key.device, key.problem, key.config, key.digest,
                sprint("{:.2f}", static_cast<double>(predicted_ns) / 1000),
                finding.passed() ? sprint("{:.3f}", finding.us) : "",
                join(split(finding.detail, "\r\n"), " "), std::string(name_of(finding.outcome))}) +
      "\n";
  if (write(file_, line.data(), line.size()) != std::ssize(line))
    refuse("cannot write {}; is the disk full?", shown(path_));
}

bool Journal::claim(const std::string& problem) {
  lock_range(file_, F_UNLCK, 0, 0);
  return lock_range(file_, F_WRLCK, static_cast<off_t>(runtime::checksum(bytes_of(problem)) >> 2),
                    1);
}

}  // namespace pyhip_aot::tools
