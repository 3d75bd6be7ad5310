#include "simulator/lds.h"

#include <array>
#include <catch2/catch.hpp>

namespace pyhip_aot::simulator {
namespace {

using Catch::Contains;

// Two waves: threads 0 to 63, and 64 to 127.
Lds written_by_thread_0() {
  Lds lds(64, 2, 64);
  lds.start_block();
  lds.write(0, 0, 16);
  return lds;
}

TEST_CASE("a write reaches the thread, then its wave, then the block") {
  Lds lds = written_by_thread_0();
  CHECK_NOTHROW(lds.read(0, 0, 16));
  CHECK_THROWS_WITH(lds.read(1, 0, 16), Contains("LDS race"));
  lds.wave_barrier(0);
  lds.wave_barrier(1);
  CHECK_NOTHROW(lds.read(1, 0, 16));
  CHECK_THROWS_WITH(lds.read(64, 4, 4), Contains("LDS race"));
  CHECK_THROWS_WITH(lds.write(64, 15, 1), Contains("LDS race"));
  lds.block_barrier();
  CHECK_NOTHROW(lds.read(64, 0, 16));
}

TEST_CASE("a write races with earlier readers, not only the last") {
  Lds lds = written_by_thread_0();
  lds.block_barrier();
  const int earlier = GENERATE(0, 65);
  lds.read(earlier, 0, 4);
  lds.read(64, 0, 4);
  CHECK_THROWS_WITH(lds.write(64, 0, 16), Contains("LDS race"));
  lds.wave_barrier(1);
  if (earlier == 0) {
    CHECK_THROWS_WITH(lds.write(64, 0, 16), Contains("LDS race"));
    lds.block_barrier();
  }
  CHECK_NOTHROW(lds.write(64, 0, 16));
}

TEST_CASE("one unwritten byte is found, and a block inherits nothing") {
  Lds lds = written_by_thread_0();
  lds.write(0, 16, 2);
  lds.write(0, 18, 1);
  CHECK_THROWS_WITH(lds.read(0, 16, 4), Contains("unwritten LDS at byte 19"));
  lds.start_block();
  CHECK_THROWS_WITH(lds.read(0, 0, 4), Contains("unwritten"));
}

TEST_CASE("a barrier does not land a copy, and a landed copy still needs a barrier") {
  Lds lds = written_by_thread_0();
  lds.start_copy(1, 16, 4);
  lds.block_barrier();
  CHECK_THROWS_WITH(lds.read(1, 16, 1), Contains("missing wait"));
  CHECK_THROWS_WITH(lds.write(1, 16, 1), Contains("missing wait"));
  const std::array data{std::byte{7}};
  lds.land_copy(16, 4, data.data(), 1);
  CHECK(static_cast<const std::byte*>(lds.base())[16] == std::byte{7});
  CHECK_THROWS_WITH(lds.read(64, 16, 1), Contains("LDS race"));
  lds.block_barrier();
  CHECK_NOTHROW(lds.read(64, 16, 1));
  CHECK_THROWS_WITH(lds.read(64, 16, 4), Contains("unwritten"));
}

TEST_CASE("LDS addresses are bounded and aligned") {
  Lds lds = written_by_thread_0();
  const auto* base = static_cast<const std::byte*>(lds.base());
  CHECK(lds.offset_of(base + 48, 16) == 48);
  CHECK_THROWS_WITH(lds.offset_of(base + 64, 1), Contains("out-of-bounds"));
  CHECK_THROWS_WITH(lds.offset_of(nullptr, 4), Contains("out-of-bounds"));
  CHECK_THROWS_WITH(lds.offset_of(base + 8, 16), Contains("misaligned"));
}

}  // namespace
}  // namespace pyhip_aot::simulator
