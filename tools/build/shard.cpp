#include "tools/build/shard.h"

#include <map>

#include "tools/plan/op_plan.h"

namespace pyhip_aot::tools {

Shard parse_shard(const std::string& text) {
  if (text.empty()) return {};
  const size_t slash = std::min(text.find('/'), text.size() - 1);
  const Shard shard = {parse_integer(text.substr(0, slash)).value_or(0),
                       parse_integer(text.substr(slash + 1)).value_or(0)};
  if (shard.number < 1 || shard.number > shard.count)
    throw UsageError(sprint("--shard {} is not I/N with I from 1 to N, such as 2/8", text));
  return shard;
}

std::vector<Row> rows_of_shard(std::vector<Row> rows, const CompiledOp& op, Shard shard) {
  std::map<std::string, std::vector<Row>> by_kernel;
  for (Row& row : rows) by_kernel[configure_row(row, op).main_kernel].push_back(std::move(row));
  // Dealt in turn, since neighbours by name take about as long to compile.
  // Every shard compiles the general kernels, so those take no turn.
  const OpPlan general(op);
  std::vector<Row> own;
  int64_t position = 0;
  for (const auto& [kernel, users] : by_kernel) {
    if (position % shard.count == shard.number - 1)
      own.insert(own.end(), users.begin(), users.end());
    if (!general.kernels().contains(kernel)) ++position;
  }
  return own;
}

}  // namespace pyhip_aot::tools
