#include "tools/table/row_cells.h"

#include <algorithm>
#include <utility>

namespace pyhip_aot::tools {
namespace {

constexpr std::array<std::string_view, 8> kFixedColumns = {"cus",    "variant", "source", "us",
                                                           "device", "digest",  "calls",  "note"};

std::optional<uint32_t> key_field(const CompiledOp& op, const std::string& column) {
  const int field = op.type().find_field(column);
  if (field < 0 || std::cmp_greater_equal(field, op.type().key_count())) return std::nullopt;
  return field;
}

Cell value_cell(const std::string& text) {
  if (const std::optional<int64_t> number = parse_integer(text)) return *number;
  return text.empty() ? Cell() : Cell(text);
}

}  // namespace

RowReader::RowReader(const CsvSheet& sheet, const CompiledOp& op) : sheet_(sheet), op_(op) {
  for (const std::string& column : sheet.header()) roles_.push_back(role_of(column));
}

Row RowReader::read(const CsvRecord& record) const {
  if (!record.fault.empty()) refuse("{}", record.fault);
  Row row = {.key = read_key(record),
             .cus = sheet_.integer(record, "cus").value_or(op_.target().cus),
             .variant = lower(sheet_.value(record, "variant")),
             .parameters = read_parameters(record),
             .source = read_source(record),
             .us = sheet_.real(record, "us"),
             .device = std::string(sheet_.text(record, "device")),
             .digest = lower(sheet_.value(record, "digest")),
             .calls = sheet_.integer(record, "calls").value_or(0),
             .note = std::string(sheet_.text(record, "note"))};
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
    refuse("a measured row needs its us and device; run `pyhip-aot tune`, or set source to model");
  }
  return row;
}

RowReader::Role RowReader::role_of(const std::string& column) const {
  if (key_field(op_, column) || contains(kFixedColumns, column)) return Role::kKeyOrFixed;
  const auto has_it = [&](const VariantSpec& variant) {
    return find_named(variant.parameters, column) != nullptr;
  };
  return std::ranges::any_of(op_.manifest().variants, has_it) ? Role::kParameter : Role::kUnknown;
}

// A name or a number, however a spreadsheet spelt it.
std::string RowReader::read_value(const CsvRecord& record, const std::string& column) const {
  std::string text = lower(sheet_.value(record, column));
  if (text == "true" || text == "false") return text == "true" ? "1" : "0";
  if (is_symbol(text) || text.find_first_of("0123456789") == text.npos) return text;
  return std::to_string(sheet_.integer(record, column).value_or(0));
}

Key RowReader::read_key(const CsvRecord& record) const {
  const runtime::ProblemType& type = op_.type();
  runtime::Problem problem = runtime::unset_problem();
  for (uint32_t i = 0; i < type.key_count(); ++i) {
    const std::string name = type.field(i).name()->str();
    const std::string value = read_value(record, name);
    if (!value.empty()) type.set_text(problem, name, value);
  }
  return op_.key_of(problem);
}

ParameterTexts RowReader::read_parameters(const CsvRecord& record) const {
  ParameterTexts parameters;
  for (size_t i = 0; i < record.cells.size(); ++i) {
    const std::string& column = sheet_.header()[i];
    if (bare_value(record.at(i)).empty() || roles_[i] == Role::kKeyOrFixed) continue;
    // An unnamed first column is the row number that a data frame adds.
    if (column.empty() && i == 0) continue;
    if (column.empty()) refuse("column {} holds {} but has no name", i + 1, record.at(i));
    if (roles_[i] == Role::kUnknown) {
      refuse(
          "unknown parameter {}={}: no variant of {} has it (free text goes in a column named "
          "note)",
          column, record.at(i), op_.name());
    }
    parameters[column] = read_value(record, column);
  }
  return parameters;
}

format::Source RowReader::read_source(const CsvRecord& record) const {
  const std::string text = lower(sheet_.value(record, "source"));
  if (text.empty()) return format::Source::Model;
  const auto* found = std::ranges::find(kSources, text);
  if (found == kSources.end()) refuse("source={} is not one of measured, reported, model", text);
  return static_cast<format::Source>(found - kSources.begin());
}

void NeededColumns::add(const Row& row) {
  for (const auto& [name, value] : row.parameters) used_.insert(name);
  if (row.calls > 0) used_.insert("calls");
  if (!row.note.empty()) used_.insert("note");
}

std::vector<std::string> NeededColumns::names(const CompiledOp& op) const {
  std::vector<std::string> columns;
  const auto add_if_used = [&](const std::string& name) {
    if (used_.contains(name) && !contains(columns, name)) columns.push_back(name);
  };
  for (uint32_t i = 0; i < op.type().key_count(); ++i)
    columns.push_back(op.type().field(i).name()->str());
  columns.insert(columns.end(), {"cus", "variant"});
  for (const VariantSpec& variant : op.manifest().variants) {
    for (const Parameter& parameter : variant.parameters) add_if_used(parameter.name);
  }
  columns.insert(columns.end(), {"source", "us", "device", "digest"});
  add_if_used("calls");
  add_if_used("note");
  return columns;
}

Cell cell_of(const Row& row, const std::string& column, const CompiledOp& op) {
  if (const std::optional<uint32_t> field = key_field(op, column))
    return value_cell(op.type().spell_field(*field, row.key[*field]));
  if (column == "cus") return row.cus;
  if (column == "variant") return row.variant;
  if (column == "source") return name_of(row.source);
  if (column == "us") return row.us;
  if (column == "device") return row.device;
  if (column == "digest") return row.digest;
  if (column == "calls") return row.calls > 0 ? Cell(row.calls) : Cell();
  if (column == "note") return row.note;
  const auto parameter = row.parameters.find(column);
  return parameter != row.parameters.end() ? value_cell(parameter->second) : Cell();
}

}  // namespace pyhip_aot::tools
