#include "tools/build/ledger.h"

#include <charconv>

#include "runtime/package/layout.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {

// A line is a digest in hexadecimal, a space and a name.
Ledger::Ledger(const fs::path& folder) : file_(folder / "ledger") {
  if (!fs::exists(file_)) return;
  for (const std::string_view line : split(read_file(file_), "\n")) {
    uint64_t digest = 0;
    const char* space = std::from_chars(line.begin(), line.end(), digest, 16).ptr;
    if (space != line.end()) digests_[{space + 1, line.end()}] = digest;
  }
}

std::optional<uint64_t> Ledger::find(const std::string& name) const {
  const auto known = digests_.find(name);
  return known != digests_.end() ? std::optional(known->second) : std::nullopt;
}

void Ledger::save() const {
  std::string text;
  for (const auto& [name, digest] : digests_) text += sprint("{:016x} {}\n", digest, name);
  update_file(file_, text);
}

uint64_t digest_of_text(std::string_view text, uint64_t seed) {
  return runtime::checksum(bytes_of(text), seed);
}

uint64_t digest_of_file(const fs::path& file) {
  std::error_code ignored;
  const std::string contents = fs::is_regular_file(file, ignored) ? read_file(file) : "";
  return contents.empty() ? 0 : digest_of_text(contents);
}

}  // namespace pyhip_aot::tools
