// Everything that one (target, op) of a package will hold but the code itself.
#pragma once

#include <map>
#include <string>

#include "tools/package/row_order.h"
#include "tools/package/shards.h"
#include "tools/plan/generals.h"
#include "tools/plan/row.h"

namespace pyhip_aot::tools {

class OpPlan {
 public:
  // Starts with the op's general entries.
  explicit OpPlan(const CompiledOp& op);

  const CompiledOp& op() const { return op_; }
  const std::map<std::string, KernelInstance>& kernels() const { return kernels_; }
  size_t row_count() const { return row_count_; }

  // A configuration with no row can only be selected by name.
  void add(const Config& config);
  void add(const Row& row);  // refuses one that cannot be right

  // Drops the rows and general entries that need any of these kernels, whose names are in lower
  // case.
  void leave_out(const std::set<std::string>& kernels);

  // Says that the rows are one shard of their table.
  void set_shards(Shards shards) { shards_ = std::move(shards); }

  // A format::Index whose kernels have names but, so far, no code.
  std::string draft_index() const;

 private:
  struct Group {
    std::vector<IndexRow> rows;
    std::vector<GeneralEntry> generals;
  };

  const std::string& add_config_of(const Row& row);
  void describe_configs(format::IndexT& index) const;

  const CompiledOp& op_;
  std::map<std::string, Config> configs_;
  std::map<std::string, KernelInstance> kernels_;
  // By variant, parameters and baked values, since making a name takes longer than checking a row.
  std::map<std::pair<const Variant*, std::vector<int64_t>>, std::string> config_names_;
  std::vector<Group> groups_;
  size_t row_count_ = 0;
  Shards shards_;
};

// Rows that cannot be right go to `faults`.
OpPlan plan_rows(const CompiledOp& op, const std::vector<Row>& rows, Faults& faults);

}  // namespace pyhip_aot::tools
