// `db fill`: writes the model's choice into the rows that name no variant.
#include "tools/commands/common.h"
#include "tools/plan/kernel_budget.h"
#include "tools/table/database.h"

namespace pyhip_aot::tools {
namespace {

struct FillOptions : Options {
  uint64_t max_kernels = UINT64_MAX;
};

std::string fill(std::vector<Row>& rows, const CompiledOp& op, size_t max_kernels, Faults& faults) {
  std::set<std::string> kept;
  std::vector<Row*> open_rows;
  std::vector<std::vector<Offer>> offers;
  for (Row& row : rows) {
    faults.attempt(row.where, [&] {
      if (row.variant.empty()) {
        open_rows.push_back(&row);
        offers.push_back(offers_by_model(op, row));
      } else {
        for (const std::string& kernel : kernel_names(configure_row(row, op))) kept.insert(kernel);
      }
    });
  }
  if (open_rows.empty() || !faults.all().empty()) return "";
  const Allotment allotment = allot_kernels(op, offers, max_kernels, kept);
  for (size_t i = 0; i < open_rows.size(); ++i)
    assign(*open_rows[i], *allotment.chosen[i]->variant, allotment.chosen[i]->parameters);
  return allotment.summary();
}

bool fill_command(const FillOptions& options) {
  Catalog catalog = open_catalog(options);
  const fs::path db = writable_tuning_db(options);
  Faults faults;
  const std::list<CompiledOp> tables =
      find_tables(catalog, db, options.ops, options.targets, faults);
  const FolderLock lock(db);
  std::vector<std::tuple<const CompiledOp*, std::vector<Row>, std::string>> filled;
  for (const CompiledOp& op : tables) {
    std::vector<Row> rows = read_table(table_path(db, op), op, faults);
    const std::string summary = fill(rows, op, options.max_kernels, faults);
    if (!summary.empty()) filled.emplace_back(&op, std::move(rows), summary);
  }
  faults.throw_if_any();
  for (const auto& [op, rows, summary] : filled) {
    write_table(table_path(db, *op), rows, *op);
    print_line(sprint("{}: {}", shown(table_path(db, *op)), summary));
  }
  if (filled.empty()) print_line("every row already names a variant");
  return true;
}

}  // namespace

void add_db_fill_command(CommandLine& line) {
  auto fill = line.add("db fill", fill_command,
                       "Write the cost model's choice into rows that name no variant");
  fill.ops().targets().sources().add("--max-kernels", fill.own.max_kernels,
                                     "For each table, at most this many");
}

}  // namespace pyhip_aot::tools
