#include <catch2/catch.hpp>

#include "runtime/program.h"
#include "tools/plan/scope.h"

namespace pyhip_aot::tools {
namespace {

using runtime::kUndefined;

// With x = 7 and zero = 0 known only at run time.
int64_t value_of(const std::string& text, const Lets& lets = {}) {
  Graph graph;
  const Target target = {.architecture = "gfx950", .family = "cdna", .facts = {{"wave_size", 64}}};
  Scope scope(graph, target);
  scope.define("x", graph.input(0, Graph::Varies::kWithProblem));
  scope.define("zero", graph.input(1, Graph::Varies::kWithProblem));
  scope.define(lets);
  const Node node = scope.compile(Expression{text, "op.toml:3"});
  Values values;
  graph.evaluate(std::array<int64_t, 2>{7, 0}, {}, values);
  return values[node];
}

TEST_CASE("expressions mean what they do in C") {
  const auto [text, value] = GENERATE(table<std::string, int64_t>({
      {"1 + 2 * x - 3", 12},
      {"100 / x / 2 % 4", 3},
      {"20 - x - 3", 10},
      {"-x * -2", 14},
      {"x > 3 && x <= 7 || zero", 1},
      {"!x == 0", 1},
      {"zero ? 1 : x >= 8 ? 2 : 3", 3},
      {"cdiv(x, 2) + round_up(x, 4) + min(x, 1) + max(x, 9)", 22},
      {"cdiv(9223372036854775807, 2)", int64_t{1} << 62},
      {"bytes('f32') * wave_size", 256},
      {"target == 'gfx950' && family != 'rdna'", 1},
  }));
  CHECK(value_of(text) == value);
}

TEST_CASE("overflow and division by zero are undefined, unless they are not needed") {
  CHECK(value_of("x * 4611686018427387904") == kUndefined);
  CHECK(value_of("min(x + 9223372036854775807, 1) < 5") == kUndefined);
  CHECK(value_of("x % zero + 1") == kUndefined);
  CHECK(value_of("bytes(x)") == kUndefined);
  CHECK(value_of("zero != 0 && x / zero") == 0);
  CHECK(value_of("zero == 0 || x / zero") == 1);
  CHECK(value_of("zero ? x / zero : 5") == 5);
}

TEST_CASE("a bad expression is refused with its place") {
  const auto [text, reason] = GENERATE(table<std::string, std::string>({
      {"x +", "expected a number or a name at character 4"},
      {"x 3", "expected an operator"},
      {"(x", "expected )"},
      {"y", "the name y means nothing here"},
      {"sqrt(x)", "sqrt is not a function"},
      {"99999999999999999999", "99999999999999999999 is not a 64-bit whole number"},
      {std::string(1000, '(') + "1", "expressions nest at most 256 deep"},
  }));
  CHECK_THROWS_WITH(value_of(text), Catch::StartsWith("op.toml:3: " + reason));
}

TEST_CASE("lets come in any order, but not in a circle") {
  CHECK(value_of("a", {{"a", {"b + 1"}}, {"b", {"2 * x"}}}) == 15);
  CHECK_THROWS_WITH(value_of("a", {{"a", {"b"}}, {"b", {"a"}}}),
                    Catch::Contains("in terms of itself"));
  CHECK_THROWS_WITH(value_of("1", {{"x", {"1"}}}), Catch::Contains("x is already taken"));
}

}  // namespace
}  // namespace pyhip_aot::tools
