// A row of a tuning table: a problem, and the kernel chosen for it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tools/plan/compiled_op.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {

inline constexpr std::array<std::string_view, 3> kSources = {"model", "reported", "measured"};
inline constexpr int64_t kMaxCus = 1 << 16;

struct Row {
  Key key;
  int64_t cus = 0;
  std::string variant = {};  // empty for "I need this shape"
  ParameterTexts parameters = {};
  format::Source source = format::Source::Model;
  std::optional<double> us = {};
  std::string device = {};
  std::string digest = {};
  int64_t calls = 0;  // how often the shape was seen; 0 if unknown
  std::string note = {};
  std::string where = {};  // "file:line"

  // The key and the CU count, which no two rows of a table share.
  using Place = std::pair<Key, int64_t>;
  Place place() const { return {key, cus}; }
};

std::string_view name_of(format::Source source);

// The row's configuration, from the model if it names none. Refuses one that cannot be right.
Config configure_row(const Row& row, const CompiledOp& op);

// Makes `row` name `variant` with `parameters`, as the model's choice and with no timing.
void assign(Row& row, const Variant& variant, std::span<const int64_t> parameters);

void sort_rows(std::vector<Row>& rows);

}  // namespace pyhip_aot::tools
