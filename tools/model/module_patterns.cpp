#include "tools/model/module_patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <regex>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr size_t kMaxPatternLength = 1024;
constexpr double kMaxExpansion = 1 << 14;
constexpr double kMaxExpansionOfAll = 1 << 22;

// What is repeated is copied, so that a few nested repeats would fill any memory. A look-ahead is
// tried at each letter.
double expansion_of(std::string_view expression) {
  auto expansion = static_cast<double>(expression.size());
  for (size_t at = 0; at < expression.size(); ++at) {
    const std::string_view next = expression.substr(at + 1, 16);
    if (expression[at] == '(' && (next.starts_with("?!") || next.starts_with("?="))) expansion *= 3;
    if (expression[at] != '{') continue;
    const std::vector<std::string> bounds = split(next.substr(0, next.find('}')), ",");
    if (!bounds.empty())
      expansion *= 1 + std::abs(parse_real(bounds.back()).value_or(kMaxExpansion));
  }
  return expansion;
}

using Clues = ModulePatterns::Clues;

// Of several branches, a match holds the longest run of one.
Clues clues_of_any(const std::vector<Clues>& branches) {
  if (branches.size() == 1) return branches[0];
  std::vector<std::string> runs;
  for (const Clues& branch : branches) {
    std::string& longest = runs.emplace_back();
    for (const std::vector<std::string>& clue : branch) {
      if (clue.size() == 1 && clue[0].size() >= longest.size()) longest = clue[0];
    }
  }
  return {runs};
}

// The runs of plain characters that a match must hold. Takes `rest` up to the end of its group.
Clues take_clues(std::string_view& rest) {
  const auto is_optional = [&] { return rest.find_first_of("*?{") == 0; };
  std::vector<Clues> branches(1);
  bool is_in_run = false;
  while (!rest.empty()) {
    const char letter = rest[0];
    const bool is_dot = rest.starts_with("\\.");
    const bool looks_ahead = rest.starts_with("(?!") || rest.starts_with("(?=");
    rest.remove_prefix(rest.starts_with("(?") ? 3 : letter == '\\' ? 2 : 1);
    if (letter == ')') break;
    const bool is_plain =
        (is_dot || letter == '_' || std::isalnum(static_cast<unsigned char>(letter)) != 0) &&
        !is_optional();
    if (is_plain && !is_in_run) branches.back().push_back({""});
    if (is_plain) branches.back().back()[0] += is_dot ? '.' : letter;
    is_in_run = is_plain;
    if (letter == '|') branches.emplace_back();
    if (letter == '[' || letter == '{')
      rest.remove_prefix(rest.find(letter == '[' ? ']' : '}') + 1);
    if (letter != '(') continue;
    const Clues inner = take_clues(rest);
    if (!looks_ahead && !is_optional())
      branches.back().insert(branches.back().end(), inner.begin(), inner.end());
  }
  return clues_of_any(branches);
}

// `expression` is well formed. Rare syntax that would mislead take_clues gives none.
Clues clues_of(std::string_view expression) {
  for (const std::string_view rare : {"\\]", "[:", "[=", "\\x", "\\u", "\\c", "\\0"}) {
    if (expression.find(rare) != expression.npos) return {};
  }
  return take_clues(expression);
}

// Checkpoints with a vision tower put the text model one level down, before or after "model".
const std::string kTextLevel = "language_model";

}  // namespace

void ModulePatterns::add(const std::string& pattern) {
  if (pattern.starts_with("re:")) return add_expression(pattern, pattern.substr(3), true);
  if (pattern.find_first_of("(\\|^$+") != pattern.npos)
    return add_expression(pattern, pattern, false);
  std::string name = pattern;
  for (const std::string& level : {kTextLevel + ".", std::string("text_model.")}) {
    if (const size_t at = name.find(level); at != name.npos) name.erase(at, level.size());
  }
  if (name.find_first_of("*?[") == name.npos) {
    names_.insert(name);
    return;
  }
  Clues clues;
  for (const std::string& run : split(name.substr(0, name.find('[')), "*?")) clues.push_back({run});
  searches_.push_back({clues, false, [glob = sprint("*.{}.*", name)](const std::string& module) {
                         return fnmatch(glob.c_str(), sprint(".{}.", module).c_str(), 0) == 0;
                       }});
}

void ModulePatterns::add_expression(const std::string& pattern, const std::string& expression,
                                    bool is_anchored) {
  const auto give_up = [&](std::string_view why) {
    refuse("the module pattern {} cannot be read ({}); --op gemm takes the products unquantised",
           pattern.substr(0, kMaxPatternLength), why);
  };
  const double expansion = expansion_of(expression);
  expansion_ += expansion;
  if (expression.size() > kMaxPatternLength || expansion > kMaxExpansion)
    give_up("it is too large");
  if (expansion_ > kMaxExpansionOfAll) give_up("there are too many before it");
  try {
    // libstdc++'s __polynomial never backtracks, and so refuses back-references.
    const std::regex compiled(
        is_anchored ? expression : sprint(R"((?:.*\.)?(?:{})(?:\.|$))", expression),
        std::regex::ECMAScript | std::regex::nosubs | std::regex_constants::__polynomial);
    const bool is_nested = expression.find(kTextLevel) != expression.npos;
    searches_.push_back({clues_of(expression), is_nested, [compiled](const std::string& module) {
                           return std::regex_search(module, compiled,
                                                    std::regex_constants::match_continuous);
                         }});
  } catch (const std::regex_error& error) {
    give_up(error.what());
  }
}

bool ModulePatterns::names(const std::string& module) const {
  const std::string_view whole = module;
  for (size_t start = 0; start < whole.size();) {
    for (size_t end = start; end < whole.size();) {
      end = std::min(whole.find('.', end + 1), whole.size());
      if (names_.contains(whole.substr(start, end - start))) return true;
    }
    start = std::min(whole.find('.', start), whole.size()) + 1;
  }
  return false;
}

bool ModulePatterns::matches(const std::string& module) const {
  if (names(module)) return true;
  const std::array nested = {
      sprint("{}.{}", kTextLevel, module),
      sprint("model.{}.{}", kTextLevel, module.substr(module.starts_with("model.") ? 6 : 0))};
  return std::ranges::any_of(searches_, [&](const Search& search) {
    const auto is_match = [&](const std::string& name) {
      const auto is_there = [&](const std::string& run) { return name.find(run) != name.npos; };
      const auto holds = [&](const auto& runs) { return std::ranges::any_of(runs, is_there); };
      return std::ranges::all_of(search.clues, holds) && search.matches(name);
    };
    return search.is_nested ? std::ranges::any_of(nested, is_match) : is_match(module);
  });
}

}  // namespace pyhip_aot::tools
