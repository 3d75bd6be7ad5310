// Each case sets one element of A and one of B, and looks for the product in the one register that
// AMD's layouts name. The lanes and registers are worked out by hand.
#include "simulator/matrix_unit.h"

#include <array>
#include <catch2/catch.hpp>
#include <cmath>
#include <vector>

#include "simulator/formats.h"

namespace pyhip_aot::simulator {
namespace {

using Catch::Contains;
using sim_abi::Format;

constexpr uint16_t kBf16Two = 0x4000;
constexpr uint16_t kBf16Three = 0x4040;

struct Registers {
  std::array<uint16_t, 16> a{};
  std::array<uint16_t, 16> b{};
  std::array<float, 16> c{};
  unsigned a_scale = 127;
  unsigned b_scale = 127;
};

struct Wave {
  std::array<Registers, kMaxWaveSize> lanes;

  void run(const char* target, Format format, int size, int operand_bytes) {
    const Architecture& architecture = find_architecture(target);
    std::array<sim_abi::Matrix, kMaxWaveSize> calls{};
    std::vector<const sim_abi::Matrix*> pointers;
    for (int i = 0; i < architecture.wave_size; ++i) {
      Registers& lane = lanes[i];
      calls[i] = {lane.a.data(), lane.b.data(), lane.c.data(), lane.a_scale, lane.b_scale};
      pointers.push_back(&calls[i]);
    }
    run_matrix_instruction(architecture, sim_abi::matrix_detail(format, size, operand_bytes),
                           pointers);
  }

  template <class Predicate>
  int count(const Predicate& matches) const {
    int found = 0;
    for (const Registers& lane : lanes) {
      for (const float value : lane.c) found += matches(value) ? 1 : 0;
    }
    return found;
  }

  bool holds_only(float value, int lane, int result) const {
    return lanes[lane].c[result] == value && count([](float c) { return c != 0; }) == 1;
  }
};

TEST_CASE("dense instructions have AMD's lane layouts") {
  struct Case {
    const char* target;
    int size, operand_bytes, a_lane, b_lane, element, c_lane, c_register;
  };
  const Case test = GENERATE(Case{"gfx942", 16, 8, 38, 43, 1, 27, 2},     // row 6, column 11, k 9
                             Case{"gfx90a", 32, 8, 53, 35, 3, 35, 9},     // row 21, column 3, k 7
                             Case{"gfx950", 16, 16, 61, 50, 7, 50, 1},    // row 13, column 2, k 31
                             Case{"gfx950", 32, 16, 26, 30, 5, 30, 14},   // row 26, column 30, k 5
                             Case{"gfx1201", 16, 16, 29, 18, 4, 18, 5});  // row 13, column 2, k 12
  Wave wave;
  wave.lanes[test.a_lane].a[test.element] = kBf16Two;
  wave.lanes[test.b_lane].b[test.element] = kBf16Three;
  wave.lanes[test.b_lane].b[test.element ^ 1] = kBf16Three;  // another k, which A lacks
  wave.lanes[test.b_lane ^ test.size].b[test.element] = kBf16Three;
  wave.run(test.target, Format::kBf16, test.size, test.operand_bytes);
  CHECK(wave.holds_only(6, test.c_lane, test.c_register));
}

TEST_CASE("gfx1100 alternates result rows between half waves, which must repeat their operands") {
  Wave wave;
  wave.lanes[13].a[12] = kBf16Two;
  wave.lanes[2].b[12] = wave.lanes[18].b[12] = kBf16Three;
  CHECK_THROWS_WITH(wave.run("gfx1100", Format::kBf16, 16, 32), Contains("lane 29 must repeat"));
  wave.lanes[29].a[12] = kBf16Two;
  wave.run("gfx1100", Format::kBf16, 16, 32);
  CHECK(wave.holds_only(6, 18, 6));
}

TEST_CASE("the scaled MFMA takes a lane's scale for that lane's block") {
  Wave wave;
  wave.lanes[38].a[0] = 0x0070;  // row 6, k 65: 6
  wave.lanes[43].b[0] = 0x00B7;  // column 11, k 65: -1.5
  wave.lanes[38].a_scale = 129;
  wave.lanes[43].b_scale = 126;
  wave.lanes[6].a_scale = 140;  // the same row, another block
  wave.run("gfx950", Format::kScaledFp4, 16, 16);
  CHECK(wave.holds_only(-18, 27, 2));

  wave.lanes[6].a_scale = 255;
  wave.run("gfx950", Format::kScaledFp4, 16, 16);
  CHECK(wave.count([](float c) { return std::isnan(c); }) == 16);
  CHECK(std::isnan(wave.lanes[27].c[2]));
}

TEST_CASE("a target refuses instructions that it lacks") {
  Wave wave;
  CHECK_THROWS_WITH(wave.run("gfx942", Format::kScaledFp4, 16, 16), Contains("gfx942 has no"));
  CHECK_THROWS_WITH(wave.run("gfx942", Format::kBf16, 16, 16), Contains("gfx942 has no"));
  CHECK_THROWS_WITH(wave.run("gfx1201", Format::kFp16, 32, 16), Contains("gfx1201 has no"));
  CHECK_THROWS_WITH(find_architecture("gfx1030"), Contains("gfx1201"));
}

TEST_CASE("number formats") {
  CHECK(fp16_value(0x7BFF) == 65504.0F);
  CHECK(fp16_value(0x8001) == -0x1p-24F);
  CHECK(std::isinf(fp16_value(0x7C00)));
  CHECK(std::isnan(fp16_value(0x7E00)));
  CHECK(e8m0_value(0) == 0x1p-127);
  // 6.5, -0.25, 0.75, 2.5, -5, 3.5, 1.25 and 1.75.
  const uint16_t ties[] = {0x40D0, 0xBE80, 0x3F40, 0x4020, 0xC0A0, 0x4060, 0x3FA0, 0x3FE0};
  CHECK(convert_to_fp4(ties, 127) == 0x426E4287U);
}

TEST_CASE("gfx90a alone takes a subnormal for zero") {
  constexpr uint16_t kFp16Subnormal = 0x0200;  // 2^-15
  constexpr uint16_t kFp16Thousand = 0x6400;   // 1024
  for (const auto& [target, product] : {std::pair("gfx90a", 0.0F), std::pair("gfx942", 0x1p-5F)}) {
    Wave wave;
    wave.lanes[0].a[0] = kFp16Subnormal;
    wave.lanes[0].b[0] = kFp16Thousand;
    wave.run(target, Format::kFp16, 16, 8);
    CHECK(wave.lanes[0].c[0] == product);
  }
}

}  // namespace
}  // namespace pyhip_aot::simulator
