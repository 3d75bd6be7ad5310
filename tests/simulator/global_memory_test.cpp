#include "simulator/global_memory.h"

#include <array>
#include <catch2/catch.hpp>

namespace pyhip_aot::simulator {
namespace {

using Catch::Contains;
using runtime::Region;

TEST_CASE("a padded tensor admits its rows and nothing else") {
  std::array<std::byte, 256> bytes{};
  std::byte* a = bytes.data() + 64;
  const Region regions[] = {{"a", a, 2, 2, {3, 10}, {16, 1}, false}};
  const GlobalMemory memory(regions);
  CHECK_NOTHROW(memory.check(a + 36, 16, false));
  CHECK_NOTHROW(memory.check(a + 82, 2, false));
  CHECK_THROWS_WITH(memory.check(a + 38, 16, false), Contains("padding"));
  CHECK_THROWS_WITH(memory.check(a + 20, 2, false), Contains("padding"));
  CHECK_THROWS_WITH(memory.check(a + 84, 2, false), Contains("which has 84 bytes"));
  CHECK_THROWS_WITH(memory.check(a - 2, 4, false), Contains("2 bytes before 'a'"));
  CHECK_THROWS_WITH(memory.check(a, 2, true), Contains("is an input"));
  CHECK_THROWS_WITH(memory.check(nullptr, 2, false), Contains("out-of-bounds read"));
}

TEST_CASE("an access may cross the rows of a dense tensor") {
  std::array<std::byte, 64> bytes{};
  const Region regions[] = {{"c", bytes.data(), 2, 2, {3, 5}, {5, 1}, true}};
  const GlobalMemory memory(regions);
  CHECK_NOTHROW(memory.check(&bytes[14], 16, true));
  CHECK_THROWS(memory.check(&bytes[16], 16, true));
}

TEST_CASE("one tensor may lie in another's padding") {
  std::array<std::byte, 64> bytes{};
  const Region regions[] = {{"a", bytes.data(), 1, 2, {2, 8}, {16, 1}, false},
                            {"c", &bytes[8], 1, 2, {2, 8}, {16, 1}, true}};
  const GlobalMemory memory(regions);
  CHECK_NOTHROW(memory.check(&bytes[24], 8, true));
  CHECK_THROWS(memory.check(&bytes[16], 8, true));
  CHECK_THROWS(memory.check(&bytes[4], 8, false));
}

TEST_CASE("shared, transposed and empty axes") {
  std::array<std::byte, 256> bytes{};
  const Region regions[] = {{"x", bytes.data(), 1, 4, {5, 2, 3, 4}, {0, 8, 32, 1}, false},
                            {"empty", &bytes[128], 1, 2, {0, 8}, {8, 1}, false}};
  const GlobalMemory memory(regions);
  CHECK_NOTHROW(memory.check(&bytes[72], 4, false));
  CHECK_THROWS(memory.check(&bytes[48], 1, false));
  CHECK_THROWS(memory.check(&bytes[128], 1, false));
}

}  // namespace
}  // namespace pyhip_aot::simulator
