#include "simulator/lds.h"

#include <array>
#include <catch2/catch.hpp>

namespace pyhip_aot::simulator {
namespace {

using Catch::Contains;

// Two waves: threads 0 to 63, and 64 to 127. Thread 0 has written the first 16 bytes.
struct Block {
  Ordering ordering{2, 64};
  Lds lds{64, ordering};

  Block() {
    lds.start_block();
    lds.write(0, 0, 16);
  }

  void block_barrier() {
    Ordering::Clock clock;
    for (const int thread : {0, 64}) ordering.release(thread, clock);
    for (const int thread : {0, 64}) ordering.acquire(thread, clock);
  }
};

TEST_CASE_METHOD(Block, "a write reaches the thread, then its wave, then the block") {
  CHECK_NOTHROW(lds.read(0, 0, 16));
  CHECK_THROWS_WITH(lds.read(1, 0, 16), Contains("LDS race"));
  ordering.wave_barrier(0);
  ordering.wave_barrier(64);
  CHECK_NOTHROW(lds.read(1, 0, 16));
  CHECK_THROWS_WITH(lds.read(64, 4, 4), Contains("LDS race"));
  CHECK_THROWS_WITH(lds.write(64, 15, 1), Contains("LDS race"));
  block_barrier();
  CHECK_NOTHROW(lds.read(64, 0, 16));
}

TEST_CASE_METHOD(Block, "a write races with earlier readers, not only the last") {
  block_barrier();
  const int earlier = GENERATE(0, 65);
  lds.read(earlier, 0, 4);
  lds.read(64, 0, 4);
  CHECK_THROWS_WITH(lds.write(64, 0, 16), Contains("LDS race"));
  ordering.wave_barrier(64);
  if (earlier == 0) {
    CHECK_THROWS_WITH(lds.write(64, 0, 16), Contains("LDS race"));
    block_barrier();
  }
  CHECK_NOTHROW(lds.write(64, 0, 16));
}

TEST_CASE_METHOD(Block, "one unwritten byte is found, and a block inherits nothing") {
  lds.write(0, 16, 2);
  lds.write(0, 18, 1);
  CHECK_THROWS_WITH(lds.read(0, 16, 4), Contains("unwritten LDS at byte 19"));
  lds.start_block();
  CHECK_THROWS_WITH(lds.read(0, 0, 4), Contains("unwritten"));
}

TEST_CASE_METHOD(Block, "a barrier does not land a copy, and a landed copy still needs a barrier") {
  lds.start_copy(1, 16, 4);
  block_barrier();
  CHECK_THROWS_WITH(lds.read(1, 16, 1), Contains("missing wait"));
  CHECK_THROWS_WITH(lds.write(1, 16, 1), Contains("missing wait"));
  const std::array data{std::byte{7}};
  lds.land_copy(16, 4, data.data(), 1);
  CHECK(lds.base()[16] == std::byte{7});
  CHECK_THROWS_WITH(lds.read(64, 16, 1), Contains("LDS race"));
  block_barrier();
  CHECK_NOTHROW(lds.read(64, 16, 1));
  CHECK_THROWS_WITH(lds.read(64, 16, 4), Contains("unwritten"));
}

TEST_CASE_METHOD(Block, "LDS addresses are bounded and aligned") {
  const auto* base = lds.base();
  CHECK(lds.offset_of(base + 48, 16) == 48);
  CHECK_THROWS_WITH(lds.offset_of(base + 64, 1), Contains("out-of-bounds"));
  CHECK_THROWS_WITH(lds.offset_of(nullptr, 4), Contains("out-of-bounds"));
  CHECK_THROWS_WITH(lds.offset_of(base + 8, 16), Contains("misaligned"));
}

}  // namespace
}  // namespace pyhip_aot::simulator
