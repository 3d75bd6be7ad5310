// Other programs and this machine's limits. No shell is ever involved.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "tools/support/files.h"

namespace pyhip_aot::tools {

using Command = std::vector<std::string>;

using Clock = std::chrono::steady_clock;

// Runs in `folder` with its output on our standard error, and says whether it succeeded. It is told
// to end at the deadline, or if this process dies; our FolderLocks hold until it has.
bool run(const Command& command, const fs::path& folder = ".",
         Clock::time_point deadline = Clock::time_point::max());

struct Captured {
  bool succeeded;
  std::string output;  // standard output and error together
};

Captured capture(const Command& command);

std::optional<fs::path> find_program(const std::string& name_or_path);
std::string environment(const char* name);  // empty if unset

// The CPUs that this process may really use, by its affinity and its container's quota.
int usable_cpus();

// Those CPUs, or fewer if the container's memory would not hold as many compilers.
int default_jobs();

}  // namespace pyhip_aot::tools
