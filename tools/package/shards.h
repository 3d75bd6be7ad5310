// Which shards of a build a section holds. A section that holds them all says nothing of them.
#pragma once

#include <set>
#include <string>

#include "format_generated.h"

namespace pyhip_aot::tools {

struct Shards {
  int64_t count = 0;       // 0 unless it is of a sharded build
  std::set<int64_t> held;  // from 1
  uint64_t whole_digest = 0;

  // Removes them from `provenance`.
  static Shards take_from(format::ProvenanceT& provenance);
  void put_in(format::ProvenanceT& provenance) const;

  bool lacks_some() const { return std::ssize(held) < count; }
  std::string missing() const;  // "3, 5 of 8"
  std::string as_flag() const;  // " --shard 1,2/8"; empty unless some are lacking
};

}  // namespace pyhip_aot::tools
