// Every candidate's result, appended to a CSV file as it comes, so that a killed tuner loses
// nothing. Tuners that share the file also use it to keep off each other's problems.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "tools/check/lab.h"

namespace pyhip_aot::tools {

struct JournalKey {
  std::string device;
  std::string problem;  // with its op
  std::string config;
  std::string digest;

  auto operator<=>(const JournalKey&) const = default;
};

class Journal {
 public:
  explicit Journal(const fs::path& folder);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  const fs::path& path() const { return path_; }

  std::optional<Finding> recall(const JournalKey& key) const;
  // Whether it was timed there, with whatever code.
  bool has_seen(const std::string& device, const std::string& problem,
                const std::string& config) const;
  void record(const JournalKey& key, const Finding& finding, int64_t predicted_ns);

  // False if another process has it. A claim ends with the next one, or with this process.
  bool claim(const std::string& problem);

 private:
  fs::path path_;
  std::map<JournalKey, Finding> findings_;
  int file_ = -1;
};

}  // namespace pyhip_aot::tools
