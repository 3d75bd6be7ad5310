// The problems on which `pyhip-aot test` tries each configuration of an op.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/op.h"

namespace pyhip_aot::tools {

struct TableRow {
  runtime::Problem problem;
  uint32_t config;
};

// The rows that a section was built from, in the order of their keys.
std::vector<TableRow> rows_of(const runtime::Op& op);

// Problems, as text, with the configurations to run on each. Every configuration gets the
// manifest's tests that it fits, and the problem of a row that names it, cut down to what
// can be checked quickly.
std::map<std::string, std::set<uint32_t>> choose_test_cases(const runtime::Op& op,
                                                            bool is_simulated);

std::string problem_text(const runtime::Op& op, const runtime::Problem& problem);

}  // namespace pyhip_aot::tools
