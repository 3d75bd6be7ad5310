// The flags that a section records: its compiler's, and then, if it has only some shards of its
// table, which those are, as in "-O3 --shard 1,2/8".
#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace pyhip_aot::tools {

struct SectionFlags {
  std::string compiler;
  int64_t shard_count = 0;   // 0 unless it is of a sharded build
  std::set<int64_t> shards;  // from 1

  static SectionFlags parse(const std::string& text);

  bool lacks_shards() const { return std::ssize(shards) < shard_count; }
  std::string missing_shards() const;  // "3, 5 of 8"
  std::string text() const;
};

}  // namespace pyhip_aot::tools
