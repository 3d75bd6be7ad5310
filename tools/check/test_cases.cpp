#include "tools/check/test_cases.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace pyhip_aot::tools {
namespace {

using runtime::Problem;

// A case is shrunk until the simulator, or else the reference, takes about a second over it.
constexpr int64_t kSimulatorFlops = 2'000'000;
constexpr int64_t kReferenceFlops = 2'000'000'000;
constexpr int64_t kReferenceBytes = 64 << 20;

// Sets the options that `problem` leaves open to those of one of the index's groups.
Problem with_options(Problem problem, const runtime::ProblemType& type, uint32_t group) {
  for (uint32_t i = type.key_count(); i-- > type.dim_count();) {
    const flatbuffers::Vector<int64_t>& choices = *type.field(i).choices();
    if (problem.values[i] == runtime::kUndefined)
      problem.values[i] = choices.Get(group % choices.size());
    group /= choices.size();
  }
  return problem;
}

bool fits(const runtime::Op& op, uint32_t config, const Problem& problem) {
  const runtime::ResolvedProblem resolved(op.type(), problem.values);
  uint64_t workspace_bytes = 0;
  return resolved.is_legal() && op.selector().fits(config, resolved, workspace_bytes, nullptr);
}

// Makes the largest dimension that can be smaller so, if there is one.
bool shrink_once(const runtime::Op& op, uint32_t config, Problem& problem) {
  std::vector<uint32_t> dims(op.type().dim_count());
  std::iota(dims.begin(), dims.end(), 0);
  std::ranges::stable_sort(dims, std::greater(), [&](uint32_t dim) { return problem.values[dim]; });
  for (const uint32_t dim : dims) {
    const int64_t size = problem.values[dim];
    Problem smaller = problem;
    // Just past half, so that the last tile is ragged where the configuration allows it.
    for (int64_t& value = smaller.values[dim] = (size / 2) + 1; value < size * 3 / 4; ++value) {
      if (!fits(op, config, smaller)) continue;
      problem = smaller;
      return true;
    }
  }
  return false;
}

Problem shrunk(const runtime::Op& op, uint32_t config, Problem problem, bool is_simulated) {
  const auto is_large = [&] {
    const runtime::ResolvedProblem resolved(op.type(), problem.values);
    const int64_t flops = resolved[op.type().signature().flops()];
    return is_simulated ? flops > kSimulatorFlops
                        : flops > kReferenceFlops || resolved.bytes() > kReferenceBytes;
  };
  while (is_large() && shrink_once(op, config, problem)) {
  }
  return problem;
}

// Round sizes meet most requirements. A split needs one of them long.
std::optional<Problem> any_problem_for(const runtime::Op& op, uint32_t config) {
  const uint32_t dims = op.type().dim_count();
  for (const int64_t longest : {0, 1024, 4096, 8192, 14336}) {
    for (const int64_t size : {64, 256, 1024}) {
      for (uint32_t i = 0; i < op.section().index().groups()->size() * dims; ++i) {
        Problem problem = with_options(runtime::unset_problem(), op.type(), i / dims);
        std::fill_n(problem.values, dims, size);
        problem.values[i % dims] = std::max(size, longest);
        if (fits(op, config, problem)) return problem;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::string problem_text(const runtime::Op& op, const Problem& problem) {
  return op.type().to_text(problem.values, op.type().field_count());
}

std::vector<TableRow> rows_of(const runtime::Op& op) {
  const format::Index& index = op.section().index();
  const uint32_t dims = op.type().dim_count();
  std::vector<TableRow> rows;
  for (uint32_t number = 0; number < index.groups()->size(); ++number) {
    const format::Group& group = *index.groups()->Get(number);
    for (uint32_t row = group.first_row(); row < group.first_row() + group.row_count(); ++row) {
      Problem problem = with_options(runtime::unset_problem(), op.type(), number);
      std::copy_n(index.row_keys()->data() + (size_t{row} * (dims + 1)), dims, problem.values);
      rows.push_back({problem, index.rows()->Get(row)->config()});
    }
  }
  std::ranges::sort(rows, [](const TableRow& a, const TableRow& b) {
    return std::ranges::lexicographical_compare(a.problem.values, b.problem.values);
  });
  return rows;
}

std::map<std::string, std::set<uint32_t>> choose_test_cases(const runtime::Op& op,
                                                            bool is_simulated) {
  const format::Index& index = op.section().index();
  const uint32_t groups = index.groups()->size();
  std::map<std::string, std::set<uint32_t>> cases;
  uint32_t first_group = 0;  // moves on, so that the tests together cover more options
  for (const flatbuffers::String* test : *op.type().signature().tests()) {
    const Problem open = op.type().parse(runtime::view(test));
    for (uint32_t config = 0; config < index.configs()->size(); ++config) {
      for (uint32_t i = 0; i < groups; ++i) {
        const Problem problem = with_options(open, op.type(), (first_group + i) % groups);
        if (!fits(op, config, problem)) continue;
        cases[problem_text(op, problem)].insert(config);
        break;
      }
    }
    ++first_group;
  }
  std::set<uint32_t> has_row;
  for (const auto& [problem, config] : rows_of(op)) {
    if (!fits(op, config, problem) || !has_row.insert(config).second) continue;
    cases[problem_text(op, shrunk(op, config, problem, is_simulated))].insert(config);
  }
  for (uint32_t config = 0; config < index.configs()->size(); ++config) {
    const auto has_it = [&](const auto& entry) { return entry.second.contains(config); };
    if (std::ranges::any_of(cases, has_it)) continue;
    if (const std::optional<Problem> problem = any_problem_for(op, config)) {
      cases[problem_text(op, shrunk(op, config, *problem, is_simulated))].insert(config);
    }
  }
  return cases;
}

}  // namespace pyhip_aot::tools
