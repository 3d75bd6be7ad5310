// `db import`: adds the shapes in a user's files to the tables, as rows that name no variant.
#include "tools/commands/shapes.h"

namespace pyhip_aot::tools {
namespace {

class TableEdit {
 public:
  TableEdit(const CompiledOp& op, const fs::path& db, Faults& faults)
      : op_(op), file_(table_path(db, op)), rows_(read_table(file_, op, faults)) {}

  void want(const Demand& demand, int64_t chosen_cus) {
    // A count above the whole device's came from another kind of GPU, unless the file says not.
    const int64_t most_cus = demand.is_own_target ? kMaxCus : op_.target().cus;
    const int64_t its_cus =
        demand.cus > 0 && demand.cus <= most_cus ? demand.cus : op_.target().cus;
    int64_t& calls = wanted_[{op_.key_of(demand.problem), chosen_cus > 0 ? chosen_cus : its_cus}];
    calls += std::clamp<int64_t>(demand.calls, 0, INT64_MAX - calls);
  }

  // A row keeps the most calls that any one import has seen, so importing again changes nothing.
  std::vector<Cell> apply(bool writes) {
    const size_t distinct = wanted_.size();
    bool has_changed = false;
    for (Row& row : rows_) {
      const auto found = wanted_.find({row.key, row.cus});
      if (found == wanted_.end()) continue;
      has_changed |= found->second > row.calls;
      row.calls = std::max(row.calls, found->second);
      wanted_.erase(found);
    }
    for (const auto& [place, calls] : wanted_)
      rows_.push_back({.key = place.first, .cus = place.second, .calls = calls});
    if (writes && (has_changed || !wanted_.empty())) write_table(file_, rows_, op_);
    return {shown(file_), wanted_.size(), distinct - wanted_.size()};
  }

 private:
  const CompiledOp& op_;
  fs::path file_;
  std::vector<Row> rows_;
  std::map<std::pair<Key, int64_t>, int64_t> wanted_;
};

struct ImportOptions : ShapeOptions {
  bool dry_run = false;
};

bool import_command(const ImportOptions& options) {
  if (options.ops.size() > 1) throw UsageError("db import takes one --op");
  if (options.cus < 0 || options.cus > kMaxCus)
    throw UsageError(sprint("--cus {} is outside 1 to {}", options.cus, kMaxCus));
  Catalog catalog = open_catalog(options);
  if (!options.ops.empty() && !catalog.has_op(options.ops[0])) catalog.op(options.ops[0]);
  DemandList::Targets targets;
  for (const Target& target : catalog.targets()) targets.known.push_back(target.name);
  for (const std::string& name : options.targets) {
    const std::string target = catalog.target(name.substr(0, name.find(':'))).architecture;
    if (!contains(targets.chosen, target)) targets.chosen.push_back(target);
  }
  using Place = std::pair<std::string, std::string>;
  std::map<Place, CompiledOp> ops;
  const auto find_op = [&](const std::string& target,
                           const std::string& op) -> const runtime::ProblemType* {
    if (!ops.contains({target, op}) && !catalog.has_op(op)) return nullptr;
    return &ops.try_emplace({target, op}, catalog, op, catalog.target(target)).first->second.type();
  };
  const DemandList demands(read_shape_files(options), hints_from(options), targets, find_op);

  // Every table is read before any is written, so that an error leaves them all as they were.
  const fs::path db = writable_tuning_db(options);
  std::optional<FolderLock> lock;
  if (!options.dry_run && !demands.served().empty()) lock.emplace(db);
  std::map<Place, TableEdit> edits;
  Faults faults;
  for (const Demand& demand : demands.served()) {
    const Place place = {demand.target, demand.op};
    edits.try_emplace(place, ops.at(place), db, faults).first->second.want(demand, options.cus);
  }
  faults.throw_if_any();
  Listing tables = {{"table", "added", "already_there"}};
  for (auto& [place, edit] : edits) tables.rows.push_back(edit.apply(!options.dry_run));

  Report report;
  demands.add_to(report);
  report.add("tables", tables)
      .add("served", demands.served().size())
      .add("not_served", demands.unserved_count());
  print_line(report.render(options.format));
  return true;
}

}  // namespace

void add_db_import_command(CommandLine& line) {
  auto command =
      line.add("db import", import_command, "Add the shapes in a model's config.json or in logs");
  command.add("FILE", command.own.words, "Files, and key=value for what they do not say")
      .required();
  command.targets().ops().cus().sources().format();
  add_model_flags(command, command.own);
  command.add("--dry-run", command.own.dry_run, "Report, but write nothing");
}

}  // namespace pyhip_aot::tools
