// `db query`: the rows that pass some filters, with the rates that their times imply.
#include <cmath>

#include "tools/check/throughput.h"
#include "tools/commands/common.h"
#include "tools/table/database.h"
#include "tools/table/row_cells.h"

namespace pyhip_aot::tools {
namespace {

struct QueryOptions : Options {
  std::vector<std::string> sources;
};

// column=a,b for values, and column=1..64 for a range, of which either end may be left open.
class Filter {
 public:
  explicit Filter(const std::string& word) : column_(lower(word.substr(0, word.find('=')))) {
    if (column_.size() + 1 >= word.size())
      throw UsageError(sprint("{} is not a filter such as m=1..64 or dtype=bf16", word));
    for (const std::string& choice : split(word.substr(column_.size() + 1), ",")) {
      const size_t dots = choice.find("..");
      if (dots == choice.npos && !parse_real(choice)) {
        names_.push_back(lower(choice));
        continue;
      }
      const std::string low = choice.substr(0, dots);
      const std::string high = dots == choice.npos ? low : choice.substr(dots + 2);
      const std::optional<double> least = low.empty() ? -HUGE_VAL : parse_real(low);
      const std::optional<double> most = high.empty() ? HUGE_VAL : parse_real(high);
      if (!least || !most || *least > *most)
        throw UsageError(sprint("{} is not a range such as 1..64", choice));
      ranges_.emplace_back(*least, *most);
    }
  }

  const std::string& column() const { return column_; }

  bool passes(const Cell& cell) const {
    if (const auto* text = std::get_if<std::string>(&cell.value))
      return contains(names_, lower(*text));
    double number = NAN;
    if (const auto* whole = std::get_if<int64_t>(&cell.value)) number = static_cast<double>(*whole);
    if (const auto* real = std::get_if<double>(&cell.value)) number = *real;
    return std::ranges::any_of(ranges_, [&](const auto& range) {
      return range.first <= number && number <= range.second;
    });
  }

 private:
  std::string column_;
  std::vector<std::string> names_;
  std::vector<std::pair<double, double>> ranges_;
};

// New columns go after the one that they follow in `own`, so that every table keeps its order.
void merge_columns(std::vector<std::string>& all, const std::vector<std::string>& own) {
  auto place = all.begin();
  for (const std::string& column : own) {
    const auto found = std::ranges::find(all, column);
    place = (found != all.end() ? found : all.insert(place, column)) + 1;
  }
}

// A table's cell, or one of those that a query adds.
Cell query_cell(const Row& row, const std::string& column, const CompiledOp& op) {
  if (column == "op") return op.name();
  if (column == "target") return op.target().name;
  if (column != "tflops" && column != "gbps") return cell_of(row, column, op);
  if (!row.us) return {};
  const Throughput rates = throughput(op.resolve(row.key), *row.us);
  return column == "tflops" ? std::round(rates.tflops * 1000) / 1000
                            : std::round(rates.gbps * 10) / 10;
}

// Only the rows that pass are kept, but all of them count towards `columns`.
std::vector<Row> rows_that_pass(const std::vector<Filter>& filters, const fs::path& db,
                                const CompiledOp& op, std::vector<std::string>& columns,
                                Faults& faults) {
  std::vector<Row> rows;
  NeededColumns needed;
  visit_table(table_path(db, op), op, faults, [&](Row& row) {
    needed.add(row);
    const auto passes = [&](const Filter& f) { return f.passes(query_cell(row, f.column(), op)); };
    if (std::ranges::all_of(filters, passes)) rows.push_back(std::move(row));
  });
  std::vector<std::string> own = needed.names(op);
  own.insert(own.begin(), {"op", "target"});
  own.insert(own.end(), {"tflops", "gbps"});
  merge_columns(columns, own);
  sort_rows(rows);
  return rows;
}

bool query_command(const QueryOptions& options) {
  std::vector<Filter> filters;
  std::vector<std::string> ops = options.ops;
  Catalog catalog = open_catalog(options);
  for (const std::string& word : options.words) {
    if (catalog.has_op(word)) {
      ops.push_back(word);
    } else {
      filters.emplace_back(word);
    }
  }
  for (const std::string& source : options.sources) {
    if (!contains(kSources, source)) throw UsageError("--source is measured, reported or model");
  }
  if (!options.sources.empty()) filters.emplace_back("source=" + join(options.sources, ","));

  const fs::path db = tuning_db(options);
  Faults faults;
  Listing result;
  const std::list<CompiledOp> tables = find_tables(catalog, db, ops, options.targets, faults);
  std::list<std::pair<const CompiledOp*, std::vector<Row>>> found;
  for (const CompiledOp& op : tables)
    found.emplace_back(&op, rows_that_pass(filters, db, op, result.columns, faults));
  faults.throw_if_any();
  for (const Filter& filter : filters) {
    if (result.columns.empty() || contains(result.columns, filter.column())) continue;
    throw UsageError(sprint("these tables have no column {} (they have {})", filter.column(),
                            join(result.columns)));
  }
  for (; !found.empty(); found.pop_front()) {
    auto& [op, rows] = found.front();
    for (Row& stored : rows) {
      const Row row = std::move(stored);  // which frees its memory for the cells
      std::vector<Cell>& cells = result.rows.emplace_back();
      cells.reserve(result.columns.size());
      for (const std::string& column : result.columns)
        cells.push_back(query_cell(row, column, *op));
    }
  }
  print_line(result.rows.empty() && options.format == Format::kTable
                 ? "no rows"
                 : result.render(options.format));
  return true;
}

}  // namespace

void add_db_query_command(CommandLine& line) {
  auto query = line.add("db query", query_command, "List rows, with their times and rates");
  query.add("FILTER", query.own.words, "Such as m=1..64, dtype=bf16 or variant=tiled,split_k");
  query.add("--source", query.own.sources, "measured, reported or model").with_commas();
  query.ops().targets().sources().format(/*has_csv=*/true);
}

}  // namespace pyhip_aot::tools
