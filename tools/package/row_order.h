// Lays out table rows in an index, as the trees that the runtime searches.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "format_generated.h"

namespace pyhip_aot::tools {

struct IndexRow {
  std::vector<int64_t> point;  // the dimensions, then the CU count
  std::string config;
  format::Source source = format::Source::Model;
};

// Where each name of a sorted map stands in an index's list.
using Positions = std::map<std::string, uint32_t>;

template <class Map>
Positions positions(const Map& sorted) {
  Positions result;
  for (const auto& entry : sorted) result.emplace_hint(result.end(), entry.first, result.size());
  return result;
}

// Appends one group's rows. The same rows give the same bytes in whatever order they come.
void append_rows(std::vector<IndexRow> rows, const Positions& config_at, format::IndexT& index);

}  // namespace pyhip_aot::tools
