#include "tools/check/compare.h"

#include <catch2/catch.hpp>
#include <numeric>

#include "pyhip_aot/reference_numbers.hpp"
#include "stock_targets.h"

namespace pyhip_aot::tools {
namespace {

using reference::kBf16;
using reference::kFp16;

TEST_CASE("the 16-bit formats round to nearest, ties to even") {
  CHECK(kBf16.encode(1.0) == 0x3F80);
  CHECK(kBf16.encode(1 + 0x1p-8) == 0x3F80);
  CHECK(kBf16.encode(1 + (3 * 0x1p-8)) == 0x3F82);
  CHECK(kBf16.decode(0x0001) == 0x1p-133);
  CHECK(kFp16.encode(-65504) == 0xFBFF);
  CHECK(kFp16.encode(65520) == 0x7C00);
  CHECK(kFp16.encode(0x1p-25) == 0);
  CHECK(kFp16.encode(0x1.8p-24) == 2);
  CHECK(std::isnan(kFp16.decode(0xFFFF)));
  int changed = 0;
  for (uint16_t bits = 0; bits <= kFp16.infinity(); ++bits)
    changed += kFp16.encode(kFp16.decode(bits)) != bits ? 1 : 0;
  CHECK(changed == 0);
}

struct Judged {
  static constexpr int kCount = 1000;
  HostTensor tensor = {"c", "bf16", format::Access::Out, false, 2, {10, 100}, kCount};
  Expectation expectation = {std::vector<int64_t>(kCount),
                             std::vector<double>(kCount, 3.01),
                             std::vector<double>(kCount, 10),
                             {4e-3, 0x1p-16, 0}};
  std::vector<uint16_t> rounded = std::vector<uint16_t>(kCount, kBf16.encode(3.01));
  std::vector<uint16_t> output = rounded;

  Judged() { std::iota(expectation.elements.begin(), expectation.elements.end(), 0); }

  static std::string_view view(const std::vector<uint16_t>& data) {
    return text_of(std::as_bytes(std::span(data)));
  }
  std::string fault() const {
    return compare_with_reference(tensor, view(output), expectation).fault;
  }
  std::string fault_beside_baseline() const {
    return compare_with_baseline(tensor, view(output), view(rounded), expectation).fault;
  }
};

TEST_CASE_METHOD(Judged, "one wrong or unwritten element fails an output") {
  CHECK(fault().empty());
  output[345] = GENERATE(uint16_t{0xFFFF}, kBf16.infinity(), kBf16.encode(3.1));
  CHECK_THAT(fault(), Catch::StartsWith("c[3,45] is") && Catch::Contains("1 of 1000"));
  CHECK_THAT(fault_beside_baseline(), Catch::StartsWith("c[3,45] is"));
}

TEST_CASE_METHOD(Judged, "small errors everywhere fail by the norm") {
  expectation.tolerance.terms = 1;
  for (uint16_t& value : output) value += 2;
  CHECK_THAT(fault(), Catch::Contains("of its norm"));
}

TEST_CASE_METHOD(Judged, "an exact result may not be off by even the last bit") {
  --output[0];
  CHECK(fault().empty());
  expectation.tolerance.exact = 1;
  CHECK_THAT(fault(), Catch::StartsWith("c[0,0] is"));
}

TEST_CASE("a limit for each row spares one element, and finds one row") {
  Judged judged;
  judged.expectation.tolerance = {.norm = 0.1, .row_norm = 0.03};
  judged.output[999] = kBf16.encode(3.5);
  CHECK(judged.fault().empty());
  CHECK(judged.fault_beside_baseline().empty());
  judged.output[998] = kBf16.encode(4);
  CHECK_THAT(judged.fault(), Catch::Contains("the row from c[9,0]"));
  CHECK_THAT(judged.fault_beside_baseline(), Catch::Contains("the row from c[9,0]"));
  judged.output[998] = 0xFFFF;
  CHECK_THAT(judged.fault(), Catch::Contains("c[9,98] is"));
}

TEST_CASE_METHOD(Judged, "where sums are inexact, integers may drift by no more than their terms") {
  expectation.tolerance.exact = 1;
  std::ranges::fill(expectation.values, 0);
  std::ranges::fill(rounded, 0);
  output = rounded;
  output[7] = kBf16.encode(-0x1p-20);
  CHECK_FALSE(fault().empty());
  expectation.sums_are_inexact = true;
  CHECK(fault().empty());
  output[7] = kBf16.encode(0x1p-10);
  CHECK_FALSE(fault().empty());

  // A sum that lies on a tie may fall either way, and no further.
  std::ranges::fill(expectation.values, 257);
  std::ranges::fill(output, kBf16.encode(258));
  CHECK(fault().empty());
  output[7] = kBf16.encode(260);
  CHECK_FALSE(fault().empty());
  CHECK(runtime::find_stock_target("gfx1151")->fact("inexact_sums") == 1);
  CHECK(runtime::find_stock_target("gfx1200")->fact("inexact_sums") == 0);
}

}  // namespace
}  // namespace pyhip_aot::tools
