// What a target's work folder knows of the things in it: a digest for each, of its contents and of
// all that it was made from. A thing is fresh if its digest comes out the same today.
#pragma once

#include <map>
#include <optional>

#include "tools/support/files.h"

namespace pyhip_aot::tools {

class Ledger {
 public:
  // Empty if the folder has none, or a damaged one.
  explicit Ledger(const fs::path& folder);

  std::optional<uint64_t> find(const std::string& name) const;
  void set(const std::string& name, uint64_t digest) { digests_[name] = digest; }
  void erase(const std::string& name) { digests_.erase(name); }
  void save() const;

 private:
  fs::path file_;
  std::map<std::string, uint64_t> digests_;
};

uint64_t digest_of_text(std::string_view text, uint64_t seed = 0);
uint64_t digest_of_file(const fs::path& file);  // 0 if it is missing or empty

}  // namespace pyhip_aot::tools
