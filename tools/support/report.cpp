#include "tools/support/report.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/support/csv.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using Json = nlohmann::ordered_json;

struct ToText {
  std::string operator()(std::monostate /*nothing*/) const { return ""; }
  std::string operator()(bool truth) const { return truth ? "yes" : "no"; }
  std::string operator()(int64_t number) const { return std::to_string(number); }
  std::string operator()(double number) const {
    return std::abs(number) >= 1000 ? sprint("{:.0f}", number) : sprint("{:.4g}", number);
  }
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(const std::vector<std::string>& list) const { return join(list, " "); }
};

std::string to_text(const Cell& cell) { return std::visit(ToText(), cell.value); }

bool is_number(const Cell& cell) {
  return std::holds_alternative<int64_t>(cell.value) || std::holds_alternative<double>(cell.value);
}

Json to_json(const Cell& cell) {
  return std::visit(
      []<class Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, std::monostate>) {
          return Json();
        } else {
          return Json(value);
        }
      },
      cell.value);
}

Json to_json(const std::vector<std::string>& columns, const std::vector<Cell>& cells) {
  Json row = Json::object();
  for (size_t i = 0; i < cells.size(); ++i) row[columns.at(i)] = to_json(cells[i]);
  return row;
}

Json to_json(const Listing& listing) {
  Json rows = Json::array();
  for (const std::vector<Cell>& cells : listing.rows)
    rows.push_back(to_json(listing.columns, cells));
  return rows;
}

std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

// A row at a time, since a tree of all the rows takes several times the memory of their text.
std::string dump(const Listing& listing) {
  std::string text;
  for (const std::vector<Cell>& cells : listing.rows) {
    const std::string array = dump(Json::array({to_json(listing.columns, cells)}));
    text += text.empty() ? '[' : ',';
    text.append(array, 1, array.size() - std::string_view("[\n]").size());
  }
  text += text.empty() ? "[]" : "\n]";
  return text;
}

std::string to_csv(const Listing& listing) {
  std::string text = csv_line(listing.columns);
  for (const std::vector<Cell>& cells : listing.rows) {
    std::vector<std::string> texts(cells.size());
    std::ranges::transform(cells, texts.begin(), spell);
    text += "\n" + csv_line(texts);
  }
  return text;
}

std::string to_table(const Listing& listing) {
  std::vector<std::string> lines(listing.rows.size() + 1);
  for (size_t column = 0; column < listing.columns.size(); ++column) {
    std::vector<std::string> texts = {listing.columns[column]};
    bool has_numbers = false;
    size_t width = 0;
    for (const std::vector<Cell>& cells : listing.rows) {
      texts.push_back(to_text(cells.at(column)));
      has_numbers |= is_number(cells[column]);
      width = std::max(width, texts.back().size());
    }
    if (width == 0 && !listing.rows.empty()) continue;  // a column with nothing in it
    width = std::max(width, texts[0].size());
    for (size_t line = 0; line < texts.size(); ++line) {
      const std::string padding(width - texts[line].size(), ' ');
      lines[line] += (has_numbers ? padding + texts[line] : texts[line] + padding) + "  ";
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return join(lines, "\n");
}

}  // namespace

std::string as_utf8(std::string text) {
  return Json::parse(dump(Json(std::move(text)))).get<std::string>();
}

std::string spell(const Cell& cell) {
  const double* real = std::get_if<double>(&cell.value);
  return real != nullptr ? sprint("{}", *real) : to_text(cell);
}

std::string Listing::render(Format format) const {
  if (format == Format::kJson) return dump(*this);
  return format == Format::kCsv ? to_csv(*this) : to_table(*this);
}

Report& Report::add(std::string name, Cell cell) {
  parts_.emplace_back(std::move(name), std::move(cell));
  return *this;
}

Report& Report::add(std::string name, Listing listing) {
  parts_.emplace_back(std::move(name), std::move(listing));
  return *this;
}

std::string Report::render(Format format) const {
  if (format == Format::kJson) {
    Json object = Json::object();
    for (const auto& [name, part] : parts_) {
      object[name] = std::visit([](const auto& value) { return to_json(value); }, part);
    }
    return dump(object);
  }
  std::vector<std::string> lines;
  bool follows_listing = false;
  for (const auto& [name, part] : parts_) {
    const Listing* listing = std::get_if<Listing>(&part);
    const std::string text =
        listing != nullptr ? listing->render(format) : to_text(std::get<Cell>(part));
    if (listing != nullptr ? listing->rows.empty() : text.empty()) continue;
    if (!lines.empty() && (listing != nullptr || follows_listing)) lines.emplace_back();
    lines.push_back(listing != nullptr ? text : sprint("{}: {}", name, text));
    follows_listing = listing != nullptr;
  }
  return join(lines, "\n");
}

}  // namespace pyhip_aot::tools
