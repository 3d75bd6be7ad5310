// One of several builds that share a table's kernels between them, and that `merge` joins.
#pragma once

#include "tools/plan/row.h"

namespace pyhip_aot::tools {

struct Shard {
  int64_t number = 1;  // from 1
  int64_t count = 1;
};

Shard parse_shard(const std::string& text);  // "2/8"; empty for the whole

// The rows whose main kernel is the shard's. `rows` must all be sound.
std::vector<Row> rows_of_shard(std::vector<Row> rows, const CompiledOp& op, Shard shard);

}  // namespace pyhip_aot::tools
