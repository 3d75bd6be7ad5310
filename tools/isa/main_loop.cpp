#include "tools/isa/main_loop.h"

#include <algorithm>
#include <deque>
#include <map>

namespace pyhip_aot::tools {
namespace {

bool is_needed(const Instruction& instruction) {
  const bool is_tile =
      instruction.pipe == Pipe::kMemory &&
      (instruction.goes_to_lds || (instruction.writes_first && instruction.operands[0].count == 4));
  return is_tile || instruction.pipe == Pipe::kMatrix;
}

// The best way from `first` to `last` by forward branches. Empty if there is none.
Turn usual_way(const MachineCode& code, size_t first, size_t last) {
  constexpr int64_t kUnreached = INT64_MIN;
  constexpr int64_t kWorth = 1 << 20;  // of a product or a tile's load, against -1 for all else
  std::vector<int64_t> scores(last - first + 1, kUnreached);
  std::vector<size_t> before(scores.size());
  scores[0] = 0;
  for (size_t at = first; at < last; ++at) {
    if (scores[at - first] == kUnreached) continue;
    const int64_t score = scores[at - first] + (is_needed(code.instructions[at]) ? kWorth : -1);
    for (const size_t next : code.successors(at)) {
      if (next <= at || next > last || score <= scores[next - first]) continue;
      scores[next - first] = score;
      before[next - first] = at;
    }
  }
  if (scores.back() == kUnreached) return {};
  Turn turn = {&code.instructions[last]};
  for (size_t at = last; at != first;) turn.push_back(&code.instructions[at = before[at - first]]);
  std::ranges::reverse(turn);
  return turn;
}

// From `first` up to, but not including, `last`.
Turn shortest_way(const MachineCode& code, size_t first, size_t last) {
  std::map<size_t, size_t> before;
  for (std::deque<size_t> reached = {first}; !before.contains(last); reached.pop_front()) {
    for (const size_t next : code.successors(reached.front())) {
      if (before.emplace(next, reached.front()).second) reached.push_back(next);
    }
  }
  Turn way;
  for (size_t at = last; way.empty() || at != first;)
    way.push_back(&code.instructions[at = before[at]]);
  std::ranges::reverse(way);
  return way;
}

// A compiler may put a loop's rare path in line, and reach its start again by several branches.
Turn with_short_cuts(const MachineCode& code, const Turn& turn) {
  std::vector<size_t> stops;
  for (const Instruction* each : turn) {
    if (is_needed(*each) || each->pipe == Pipe::kBarrier)
      stops.push_back(each - code.instructions.data());
  }
  Turn shorter;
  for (size_t i = 0; i < stops.size(); ++i)
    std::ranges::copy(shortest_way(code, stops[i], stops[(i + 1) % stops.size()]),
                      std::back_inserter(shorter));
  // It starts where the loop does, which says which waves come to a barrier first.
  const auto start = std::ranges::find_first_of(turn, shorter);
  std::ranges::rotate(shorter, std::ranges::find(shorter, *start));
  return shorter;
}

struct Loop {
  size_t first;
  size_t last;
  Turn turn;
  int64_t matrix_cycles = 0;
  int64_t barriers = 0;
};

std::vector<Loop> loops_with_products(const MachineCode& code) {
  std::vector<Loop> loops;
  for (size_t last = 0; last < code.instructions.size(); ++last) {
    const std::vector<size_t> next = code.successors(last);
    if (next.empty() || next.back() > last) continue;
    Loop loop = {next.back(), last, usual_way(code, next.back(), last)};
    for (const Instruction* each : loop.turn) {
      loop.matrix_cycles += each->pipe == Pipe::kMatrix ? each->cycles : 0;
      loop.barriers += each->pipe == Pipe::kBarrier ? 1 : 0;
    }
    // One that encloses another is no inner loop. The other ends first, so it is listed already.
    const auto is_enclosed = [&](const Loop& other) { return other.first >= loop.first; };
    if (loop.matrix_cycles > 0 && std::ranges::none_of(loops, is_enclosed))
      loops.push_back(std::move(loop));
  }
  return loops;
}

// A barrier that a branch passes over, with hardly anything else.
bool has_optional_barrier(const MachineCode& code, size_t end) {
  constexpr size_t kNear = 4;
  for (size_t at = 0; at < end; ++at) {
    const std::vector<size_t> next = code.successors(at);
    if (next.size() != 2 || next[1] <= at || next[1] > std::min(end, at + kNear)) continue;
    for (size_t skipped = at + 1; skipped < next[1]; ++skipped) {
      if (code.instructions[skipped].pipe == Pipe::kBarrier) return true;
    }
  }
  return false;
}

}  // namespace

std::optional<MainLoop> find_main_loop(const MachineCode& code) {
  const std::vector<Loop> loops = loops_with_products(code);
  if (loops.empty()) return std::nullopt;
  const Loop& main = *std::ranges::max_element(loops, {}, [](const Loop& loop) {
    return std::pair(loop.matrix_cycles, -std::ssize(loop.turn));
  });
  const auto is_twin = [&](const Loop& other) {
    const bool is_apart = other.last < main.first || main.last < other.first;
    return is_apart && other.matrix_cycles == main.matrix_cycles &&
           other.barriers == main.barriers &&
           20 * (other.turn.size() - main.turn.size()) < main.turn.size();
  };
  const auto twin = std::ranges::find_if(loops, is_twin);
  return MainLoop{with_short_cuts(code, main.turn),
                  with_short_cuts(code, (twin == loops.end() ? main : *twin).turn),
                  main.barriers > 0 && has_optional_barrier(code, main.first)};
}

}  // namespace pyhip_aot::tools
