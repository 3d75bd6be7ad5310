#include "simulator/banks.h"

#include <catch2/catch.hpp>

namespace pyhip_aot::simulator {
namespace {

template <class OffsetOf>
int conflicts(const char* target, uint32_t bytes, bool write, const OffsetOf& offset_of) {
  WaveAccess access{bytes, write, ~uint64_t{0}};
  for (uint32_t lane = 0; lane < kMaxWaveSize; ++lane) access.offsets[lane] = offset_of(lane);
  return bank_conflicts(find_architecture(target), access);
}

TEST_CASE("consecutive lanes and broadcasts do not conflict") {
  const char* target = GENERATE("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201");
  const uint32_t bytes = GENERATE(1, 2, 4, 8, 16);
  const bool write = GENERATE(false, true);
  CHECK(conflicts(target, bytes, write, [&](uint32_t lane) { return lane * bytes; }) == 0);
  CHECK(conflicts(target, bytes, write, [](uint32_t) { return 256; }) == 0);
}

TEST_CASE("a column of 128-byte rows is served a lane, or on gfx950 two, at a time") {
  const auto column = [](uint32_t lane) { return lane * 128; };
  CHECK(conflicts("gfx942", 16, false, column) == 8 * 7);
  CHECK(conflicts("gfx950", 16, false, column) == 4 * 7);
  CHECK(conflicts("gfx950", 16, true, column) == 8 * 7);
  CHECK(conflicts("gfx942", 4, false, column) == 2 * 31);
}

TEST_CASE("lanes conflict only inside a phase") {
  const auto with_lane_0 = [](const char* target, uint32_t other) {
    WaveAccess access{16, false, 1 | uint64_t{1} << other};
    access.offsets[other] = 256;
    return bank_conflicts(find_architecture(target), access);
  };
  CHECK(with_lane_0("gfx942", 20) == 1);
  CHECK(with_lane_0("gfx942", 4) == 0);
  CHECK(with_lane_0("gfx942", 12) == 0);
  CHECK(with_lane_0("gfx950", 12) == 1);
  CHECK(with_lane_0("gfx950", 27) == 1);
  CHECK(with_lane_0("gfx950", 16) == 0);
  CHECK(with_lane_0("gfx950", 32) == 0);
}

TEST_CASE("the log pairs each lane's n-th access with the others'") {
  AccessLog log;
  for (int lane = 0; lane < 64; ++lane) {
    log.record(lane, lane * 4, 4, false);
    log.record(lane, lane * 8, 4, false);
  }
  Counters counters;
  log.flush(find_architecture("gfx942"), counters);
  log.flush(find_architecture("gfx942"), counters);
  CHECK(counters.lds_accesses == 2);
  CHECK(counters.lds_bank_conflicts == 2);
}

}  // namespace
}  // namespace pyhip_aot::simulator
