// `db import`: adds the shapes in a user's files to the tables, as rows that name no variant.
#include "tools/commands/import_report.h"
#include "tools/commands/shapes.h"
#include "tools/table/change.h"

namespace pyhip_aot::tools {
namespace {

// What an import wants of one table.
class TableImport {
 public:
  TableImport(const CompiledOp& op, const fs::path& tuned) : op_(op) {
    if (tuned.empty()) return;
    Faults faults;
    for (Row& row : read_table(table_path(tuned, op), op, faults)) tuned_.emplace(row.place(), row);
    faults.throw_if_any();
  }

  void want(const Demand& demand, int64_t chosen_cus) {
    // A count above the whole device's came from another kind of GPU, unless the file says not.
    const int64_t most_cus = demand.is_own_target ? kMaxCus : op_.target().cus;
    const int64_t its_cus =
        demand.cus > 0 && demand.cus <= most_cus ? demand.cus : op_.target().cus;
    int64_t& calls = wanted_[{op_.key_of(demand.problem), chosen_cus > 0 ? chosen_cus : its_cus}];
    calls += std::clamp<int64_t>(demand.calls, 0, INT64_MAX - calls);
  }

  // A row keeps the most calls that any one import has seen, so importing again changes nothing.
  std::vector<Row> rows_for(const Table& table) {
    std::vector<Row> rows;
    std::map<Row::Place, int64_t> missing = wanted_;
    table.for_each_row([&](Row& row) {
      const auto found = missing.extract(row.place());
      if (found.empty() || found.mapped() <= row.calls) return;
      row.calls = found.mapped();
      rows.push_back(std::move(row));
    });
    for (const auto& [place, calls] : missing) {
      rows.push_back(tuned_.contains(place) ? tuned_.at(place) : Row{place.first, place.second});
      rows.back().calls = calls;
    }
    added_ = missing.size();
    return rows;
  }

  TableChange change() {
    return {&op_, [this](const Table& table) { return rows_for(table); }};
  }

  std::vector<Cell> outcome(const fs::path& db) const {
    return {shown(table_path(db, op_)), added_, wanted_.size() - added_};
  }

 private:
  const CompiledOp& op_;
  std::map<Row::Place, int64_t> wanted_;  // with their calls
  std::map<Row::Place, Row> tuned_;
  size_t added_ = 0;
};

struct ImportOptions : ShapeOptions {
  bool dry_run = false;
};

bool import_command(const ImportOptions& options) {
  Catalog catalog = open_catalog(options);
  const Report report =
      std::ranges::any_of(options.words, is_gpu_report)
          ? import_gpu_reports(options, catalog, options.dry_run)
          : import_shapes(options, catalog, writable_tuning_db(options), options.dry_run);
  print_line(report.render(options.format));
  return true;
}

}  // namespace

Report import_shapes(const ShapeOptions& options, Catalog& catalog, const fs::path& db,
                     bool is_dry_run, const fs::path& tuned) {
  if (options.ops.size() > 1) throw UsageError("an import takes one --op");
  if (options.cus < 0 || options.cus > kMaxCus)
    throw UsageError(sprint("--cus {} is outside 1 to {}", options.cus, kMaxCus));
  if (!options.ops.empty() && !catalog.has_op(options.ops[0])) catalog.op(options.ops[0]);
  DemandList::Targets targets;
  targets.described = catalog.targets();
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

  std::map<Place, TableImport> imports;
  for (const Demand& demand : demands.served()) {
    const Place place = {demand.target, demand.op};
    imports.try_emplace(place, ops.at(place), tuned).first->second.want(demand, options.cus);
  }
  std::vector<TableChange> changes;
  changes.reserve(imports.size());
  for (auto& [place, table] : imports) changes.push_back(table.change());
  change_tables(db, changes, is_dry_run);
  Listing tables = {{"table", "added", "already_there"}};
  for (const auto& [place, table] : imports) tables.rows.push_back(table.outcome(db));

  Report report;
  demands.add_to(report);
  report.add("tables", tables)
      .add("served", demands.served().size())
      .add("not_served", demands.unserved_count());
  return report;
}

void add_db_import_command(CommandLine& line) {
  auto command = line.add("db import", import_command,
                          "Add the shapes in a model's config.json or in logs, or a GPU's report");
  command.add("FILE", command.own.words, "Files, and key=value for what they do not say")
      .required();
  command.targets().ops().cus().sources().format();
  add_model_flags(command, command.own);
  command.add("--dry-run", command.own.dry_run, "Report, but write nothing");
}

}  // namespace pyhip_aot::tools
