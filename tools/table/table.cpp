#include "tools/table/table.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "runtime/package/package.h"
#include "tools/support/csv.h"

namespace pyhip_aot::tools {
namespace {

constexpr std::array<std::string_view, 3> kSources = {"model", "reported", "measured"};
constexpr std::array<std::string_view, 8> kFixedColumns = {"cus",    "variant", "source", "us",
                                                           "device", "digest",  "calls",  "note"};

class RowReader {
 public:
  RowReader(const CsvSheet& sheet, const CompiledOp& op) : sheet_(sheet), op_(op) {
    for (const std::string& column : sheet.header()) roles_.push_back(role_of(column));
  }

  Row read(const CsvRecord& record) const {
    sheet_.refuse_stray_cells(record);
    Row row = {.key = read_key(record),
               .cus = sheet_.integer(record, "cus").value_or(op_.target().cus),
               .variant = lower(sheet_.cell(record, "variant")),
               .parameters = read_parameters(record),
               .source = read_source(record),
               .us = sheet_.real(record, "us"),
               .device = std::string(sheet_.cell(record, "device")),
               .digest = lower(sheet_.cell(record, "digest")),
               .calls = sheet_.integer(record, "calls").value_or(0),
               .note = std::string(sheet_.cell(record, "note"))};
    if (row.cus < 1 || row.cus > kMaxCus) refuse("cus={} is outside 1 to {}", row.cus, kMaxCus);
    if (row.calls < 0) refuse("calls={} is negative", row.calls);
    if (row.us && *row.us <= 0) refuse("us={} is not a time; leave it empty", *row.us);
    if (row.variant.empty() && !row.parameters.empty()) {
      refuse("the row sets {} but names no variant", row.parameters.begin()->first);
    }
    const bool is_model = row.source == format::Source::Model;
    if (!is_model && row.variant.empty())
      refuse("a {} row must name its variant", name_of(row.source));
    if (is_model && row.us) refuse("a model row has no time; empty us, or set source to reported");
    if (row.source == format::Source::Measured && (!row.us || row.device.empty())) {
      refuse(
          "a measured row needs its us and device; run `pyhip-aot tune`, or set source to model");
    }
    return row;
  }

 private:
  enum class Role : uint8_t { kKeyOrFixed, kParameter, kUnknown };

  Role role_of(const std::string& column) const {
    const int field = op_.type().find_field(column);
    const bool is_key = field >= 0 && static_cast<uint32_t>(field) < op_.type().key_count();
    if (is_key || contains(kFixedColumns, column)) return Role::kKeyOrFixed;
    const auto has_it = [&](const VariantSpec& variant) {
      return find_named(variant.parameters, column) != nullptr;
    };
    return std::ranges::any_of(op_.manifest().variants, has_it) ? Role::kParameter : Role::kUnknown;
  }

  // A name or a number, however a spreadsheet spelt it.
  std::string read_value(const CsvRecord& record, const std::string& column) const {
    std::string text = lower(sheet_.cell(record, column));
    if (text == "true" || text == "false") return text == "true" ? "1" : "0";
    if (is_symbol(text) || text.find_first_of("0123456789") == text.npos) return text;
    return std::to_string(sheet_.integer(record, column).value_or(0));
  }

  Key read_key(const CsvRecord& record) const {
    const runtime::ProblemType& type = op_.type();
    runtime::Problem problem = runtime::unset_problem();
    for (uint32_t i = 0; i < type.key_count(); ++i) {
      const std::string name = type.field(i).name()->str();
      const std::string value = read_value(record, name);
      if (!value.empty()) type.set_text(problem, name, value);
    }
    return op_.key_of(problem);
  }

  ParameterTexts read_parameters(const CsvRecord& record) const {
    ParameterTexts parameters;
    for (size_t i = 0; i < record.cells.size(); ++i) {
      const std::string& column = sheet_.header()[i];
      if (record.cell(i).empty() || roles_[i] == Role::kKeyOrFixed) continue;
      // An unnamed first column is the row number that a data frame adds.
      if (column.empty() && i == 0) continue;
      if (column.empty()) refuse("column {} holds {} but has no name", i + 1, record.cell(i));
      if (roles_[i] == Role::kUnknown) {
        refuse(
            "unknown parameter {}={}: no variant of {} has it (free text goes in a column named "
            "note)",
            column, record.cell(i), op_.name());
      }
      parameters[column] = read_value(record, column);
    }
    return parameters;
  }

  format::Source read_source(const CsvRecord& record) const {
    const std::string text = lower(sheet_.cell(record, "source"));
    if (text.empty()) return format::Source::Model;
    const auto* found = std::ranges::find(kSources, text);
    if (found == kSources.end()) refuse("source={} is not one of measured, reported, model", text);
    return static_cast<format::Source>(found - kSources.begin());
  }

  const CsvSheet& sheet_;
  const CompiledOp& op_;
  std::vector<Role> roles_;  // of each column
};

std::optional<CsvSheet> find_sheet(const std::string& text, const CompiledOp& op) {
  std::vector<std::string> needed;
  for (const Dim& dim : op.manifest().dims) {
    if (!dim.default_value) needed.push_back(dim.name);
  }
  std::optional<CsvSheet> sheet = CsvSheet::find(text, [&](const CsvSheet::Header& header) {
    return std::ranges::all_of(needed,
                               [&](const std::string& name) { return contains(header, name); });
  });
  if (!sheet && !split_csv(text, ',').empty()) {
    refuse("1: no line is a header with the columns {}", join(needed));
  }
  if (sheet)
    at_place(std::to_string(sheet->header_line()), [&] { sheet->refuse_repeated_columns(); });
  return sheet;
}

// The parameter columns that the rows need, in the order of the manifest.
std::vector<std::string> parameter_columns(const std::vector<Row>& rows, const CompiledOp& op) {
  std::vector<std::string> columns;
  for (const VariantSpec& variant : op.manifest().variants) {
    for (const Parameter& parameter : variant.parameters) {
      const auto uses_it = [&](const Row& row) { return row.parameters.contains(parameter.name); };
      if (!contains(columns, parameter.name) && std::ranges::any_of(rows, uses_it)) {
        columns.push_back(parameter.name);
      }
    }
  }
  return columns;
}

Cell value_cell(const std::string& text) {
  if (const std::optional<int64_t> number = parse_integer(text)) return *number;
  return text.empty() ? Cell() : Cell(text);
}

}  // namespace

fs::path table_path(const fs::path& db, const CompiledOp& op) {
  return table_path(db, op.name(), op.target());
}

fs::path table_path(const fs::path& db, const std::string& op, const Target& target) {
  return db / op / (target.architecture + ".csv");
}

std::string_view name_of(format::Source source) { return kSources.at(static_cast<size_t>(source)); }

std::vector<Row> read_table(const fs::path& file, const CompiledOp& op, Faults& faults) {
  std::vector<Row> rows;
  if (!fs::exists(file)) return rows;
  std::string text;
  faults.attempt("", [&] { text = read_text_file(file); });
  std::optional<CsvSheet> sheet;
  const std::string file_name = shown(file);
  try {
    sheet = find_sheet(text, op);
  } catch (const Error& error) {
    faults.add(sprint("{}:{}", file_name, error.what()));
  }
  if (!sheet) return rows;

  const RowReader reader(*sheet, op);
  rows.reserve(sheet->records().size());
  std::unordered_map<std::string, int> lines(rows.capacity());  // by the bytes of key and CUs
  for (const CsvRecord& record : sheet->records()) {
    const std::string where = sprint("{}:{}", file_name, record.line);
    faults.attempt(where, [&] {
      Row row = reader.read(record);
      row.where = where;
      std::string place(text_of(std::as_bytes(std::span(row.key))));
      place += std::to_string(row.cus);
      const auto [first, is_new] = lines.try_emplace(std::move(place), record.line);
      if (!is_new) {
        refuse("a duplicate: line {} already has the key {} cus={}; keep one of the two rows",
               first->second, op.to_text(row.key), row.cus);
      }
      rows.push_back(std::move(row));
    });
  }
  return rows;
}

Config configure_row(const Row& row, const CompiledOp& op) {
  if (!row.variant.empty()) {
    const Variant& variant = op.variant(row.variant);
    return op.configure(variant, variant.parse_parameters(row.parameters), row.key, row.cus);
  }
  const std::vector<Candidate> candidates = op.candidates(row.key, row.cus);
  if (candidates.empty()) refuse("no variant can run {}", op.to_text(row.key));
  return op.configure(*candidates[0].variant, candidates[0].parameters, row.key, row.cus);
}

void assign(Row& row, const Variant& variant, std::span<const int64_t> parameters) {
  row.variant = variant.spec().name;
  row.parameters = variant.spell_parameters(parameters);
  row.source = format::Source::Model;
  row.us.reset();
  row.device.clear();
  row.digest.clear();
}

void sort_rows(std::vector<Row>& rows) {
  std::ranges::sort(rows, [](const Row& a, const Row& b) {
    return std::tie(a.key, a.cus) < std::tie(b.key, b.cus);
  });
}

Listing table_listing(std::vector<Row> rows, const CompiledOp& op) {
  sort_rows(rows);
  const runtime::ProblemType& type = op.type();
  const std::vector<std::string> parameters = parameter_columns(rows, op);
  const bool has_calls = std::ranges::any_of(rows, [](const Row& row) { return row.calls > 0; });
  const bool has_notes =
      std::ranges::any_of(rows, [](const Row& row) { return !row.note.empty(); });

  Listing listing;
  std::vector<std::string>& columns = listing.columns;
  for (uint32_t i = 0; i < type.key_count(); ++i) columns.push_back(type.field(i).name()->str());
  columns.insert(columns.end(), {"cus", "variant"});
  columns.insert(columns.end(), parameters.begin(), parameters.end());
  columns.insert(columns.end(), {"source", "us", "device", "digest"});
  if (has_calls) columns.emplace_back("calls");
  if (has_notes) columns.emplace_back("note");

  for (Row& row : rows) {
    std::vector<Cell>& cells = listing.rows.emplace_back();
    for (uint32_t i = 0; i < type.key_count(); ++i)
      cells.push_back(value_cell(type.spell_field(i, row.key[i])));
    cells.insert(cells.end(), {row.cus, row.variant});
    for (const std::string& name : parameters) cells.push_back(value_cell(row.parameters[name]));
    cells.insert(cells.end(), {name_of(row.source), row.us, row.device, row.digest});
    if (has_calls) cells.push_back(row.calls > 0 ? Cell(row.calls) : Cell());
    if (has_notes) cells.emplace_back(row.note);
  }
  return listing;
}

void write_table(const fs::path& file, const std::vector<Row>& rows, const CompiledOp& op) {
  if (std::ssize(rows) >= kMaxLines)
    refuse("{} would have more than the limit of {} lines", shown(file), kMaxLines);
  update_file(file, table_listing(rows, op).render(Format::kCsv) + "\n");
}

}  // namespace pyhip_aot::tools
