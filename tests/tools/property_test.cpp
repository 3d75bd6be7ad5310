// The fuzzer's targets, on seeded changes to its seeds, and what damage may do to a launch.
#include <random>

#include "tests/fuzz/targets.h"
#include "tests/runtime/support.h"

namespace pyhip_aot::testing {
namespace {

std::string mutated(std::string text, std::mt19937& random) {
  constexpr std::array<std::string_view, 10> kWords = {
      "0", "-1", "\"", "\n", ",", "(", "\xFF\xFF\xFF\x7F", "9223372036854775807", "1e999", " "};
  for (size_t changes = 1 + (random() % 3); changes > 0 && !text.empty(); --changes) {
    const size_t at = random() % text.size();
    const std::string_view word = kWords[random() % kWords.size()];
    switch (random() % 8) {
      case 0:
        text.erase(at, 1 + (random() % 8));
        break;
      case 1:
        text.insert(at, text.substr(random() % text.size(), random() % 16));
        break;
      case 2:
        text.insert(at, word);
        break;
      case 3:
        text.replace(at, word.size(), word);
        break;
      default:
        text[at] = static_cast<char>(text[at] ^ (1 << (random() % 8)));
    }
  }
  return text;
}

TEST_CASE("every parser takes changed input, or refuses it with an error") {
  constexpr int kTries = 3000;
  for (const fuzz::Target& target : fuzz::targets()) {
    INFO(target.name);
    const std::vector<std::string> seeds = target.seeds();
    for (const std::string& seed : seeds) REQUIRE_NOTHROW(target.parse(seed));
    std::mt19937 random(Catch::rngSeed());  // 0 unless --rng-seed says
    int accepted = 0;
    for (int i = 0; i < kTries; ++i)
      accepted += accepts(target, mutated(seeds[i % seeds.size()], random)) ? 1 : 0;
    CHECK((accepted > 0 && accepted < kTries));
  }
}

// The code, symbol, grid and arguments of some launches; empty if the package is refused.
std::string launches_from(std::string_view bytes) {
  static ScaleData data(100 * 512);
  const stand_in::State& hip = fresh_hip();
  try {
    const Op op = Device(Package(bytes.data(), bytes.size()), "hip:0").op("scale");
    for (const char* problem : {"rows=1 cols=4", "rows=25 cols=256 sign=minus"})
      op.select(problem).launch({data.x.data(), data.y.data()});
    std::string record;
    for (const stand_in::Launch& launch : hip.launches)
      record += launch.symbol + std::to_string(launch.grid[0]) + launch.arguments;
    for (const stand_in::Module& module : hip.modules) record.append(module.image, 8192);
    return record;
  } catch (const Exception& error) {
    const pyhip_aot_status status = error.status();
    if (status != PYHIP_AOT_DAMAGED_PACKAGE && status != PYHIP_AOT_NEWER_PACKAGE) throw;
    return "";
  }
}

TEST_CASE("any flipped byte or truncation gives an error, or the very same launches") {
  std::string bytes = tools::read_file(PYHIP_AOT_SOURCE "/tests/compat/v1/scale.pkg");
  const std::string right = launches_from(bytes);
  REQUIRE_FALSE(right.empty());
  size_t unharmed = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    REQUIRE(launches_from(std::string_view(bytes).substr(0, i)).empty());
    const char bit = static_cast<char>(1 << (i % 8));
    bytes[i] ^= bit;
    const std::string launches = launches_from(bytes);
    bytes[i] ^= bit;
    REQUIRE((launches.empty() || launches == right));
    unharmed += launches.empty() ? 0 : 1;
  }
  CHECK(unharmed > 0);  // the other target's section is never read
}

}  // namespace
}  // namespace pyhip_aot::testing
