// The layout algebra against its laws, on random layouts. Each law is checked index by index.
#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "prelude/layout/fragment.h"
#include "tools/layout/notation.h"

namespace pyhip_aot::device {
namespace {

using tools::spell_layout;

static_assert(Layout({4, {2, 3}}, {2, {1, 8}})(3, 5) == 6 + 1 + 16);
static_assert(zipped_divide(row_major({4, 8}), by_mode(2, 4)) ==
              Layout({{2, 4}, {2, 2}}, {{8, 1}, {16, 4}}));
static_assert(offset_at<Layout({4, {2, 3}}, {2, {1, 8}})>(14) == 4 + 1 + 8);

class RandomLayouts {
 public:
  Layout any(int depth = 2) {
    if (depth == 0 || pick({0, 1, 1}) == 0)
      return {pick({1, 2, 2, 3, 4, 4, 6}), pick({0, 1, 1, 2, 3, 4, 6, 8, 12, 16, 24})};
    const Layout first = any(depth - 1);
    return nest(first, any(depth - 1));
  }

 private:
  int pick(std::initializer_list<int> choices) {
    return choices.begin()[engine_() % choices.size()];
  }

  std::mt19937 engine_{16};
};

// An operation may refuse, but not so often that its law goes untried.
template <class Law>
void check_law(const Law& law) {
  constexpr int kTrials = 1000;
  RandomLayouts random;
  int accepted = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Layout a = random.any(), b = random.any();
    bool holds = true;
    try {
      holds = law(a, b);
      ++accepted;
    } catch (const LayoutError&) {
      continue;
    }
    if (!holds) FAIL(spell_layout(a) << " and " << spell_layout(b));
  }
  CHECK(accepted > kTrials / 5);
}

template <class Holds>
bool for_all(int count, const Holds& holds) {
  for (int i = 0; i < count; ++i) {
    if (!holds(i)) return false;
  }
  return true;
}

std::multiset<int> offsets_of(const Layout& layout) {
  std::multiset<int> offsets;
  for (int i = 0, size = layout.size(); i < size; ++i) offsets.insert(layout(i));
  return offsets;
}

bool is_permutation(const Layout& layout) {
  return offsets_of(layout) == offsets_of(Layout(layout.size(), 1));
}

TEST_CASE("a layout is the sum of its modes") {
  check_law([](const Layout& a, const Layout& b) {
    const Layout both = nest(a, b);
    return both.rank() == 2 && both.mode(0) == a && both.mode(1) == b &&
           a.cosize() == *offsets_of(a).rbegin() + 1 &&
           tools::evaluate_layout(spell_layout(both)) == both && for_all(both.size(), [&](int i) {
             return both(i) == a(i % a.size()) + b(i / a.size());
           });
  });
}

TEST_CASE("coalesce keeps the function, and leaves nothing to merge") {
  check_law([](const Layout& a, const Layout& b) {
    const Layout both = nest(a, b), flat = coalesce(both);
    return flat.size() == both.size() && flat.rank() == flat.leaves() &&
           for_all(both.size(), [&](int i) { return flat(i) == both(i); }) &&
           for_all(flat.leaves() - 1, [&](int i) {
             return flat.shape.items[i] > 1 &&
                    flat.shape.items[i] * flat.stride.items[i] != flat.stride.items[i + 1];
           });
  });
}

TEST_CASE("compose is one layout after the other, in the inner one's modes") {
  check_law([](const Layout& a, const Layout& b) {
    const Layout result = compose(a, b), outer = coalesce(a);
    return result.size() == b.size() &&
           (b.rank() == 1 || result.mode(0).size() == b.mode(0).size()) &&
           for_all(b.size(), [&](int i) { return result(i) == outer(b(i)); });
  });
}

TEST_CASE("a layout and its complement cover every offset once") {
  check_law([](const Layout& a, const Layout& b) {
    const Layout rest = complement(a, b.cosize()), all = nest(filter(a), rest);
    return is_permutation(all) && all.size() >= b.cosize() &&
           for_all(rest.size() - 1, [&](int i) { return rest(i) < rest(i + 1); });
  });
}

TEST_CASE("the inverses undo a layout") {
  check_law([](const Layout& a, const Layout& /*b*/) {
    const Layout inverse = right_inverse(a);
    return (!is_permutation(a) || inverse.size() == a.size()) &&
           for_all(inverse.size(), [&](int i) { return a(inverse(i)) == i; });
  });
  check_law([](const Layout& a, const Layout& /*b*/) {
    const Layout inverse = left_inverse(a);
    return for_all(a.size(), [&](int i) { return a(inverse(a(i))) == a(i) && inverse(a(i)) <= i; });
  });
}

TEST_CASE("a division starts with the tile, and loses no element") {
  check_law([](const Layout& a, const Layout& b) {
    const Layout divided = logical_divide(a, b);
    return divided.mode(0) == compose(a, b) && divided.size() >= a.size() &&
           (divided.size() > a.size() || offsets_of(divided) == offsets_of(a));
  });
}

TEST_CASE("zipped_divide finds an element by its tile") {
  const Layout matrix({12, 8}, {1, 20});
  const Layout tiles = zipped_divide(matrix, by_mode(3, 4));
  CHECK(for_all(matrix.size(), [&](int i) {
    const int row = i % 12, column = i / 12;
    return tiles(row % 3 + 3 * (column % 4), row / 3 + 4 * (column / 4)) == matrix(i);
  }));
}

TEST_CASE("a product's copies do not overlap") {
  check_law([](const Layout& a, const Layout& b) {
    const Layout tile = filter(a), copies = filter(b);
    left_inverse(copies);  // refuses if they overlap
    const Layout product = logical_product(tile, copies);
    const std::multiset<int> offsets = offsets_of(product);
    return product.mode(0) == tile && product.size() == tile.size() * copies.size() &&
           std::set<int>(offsets.begin(), offsets.end()).size() == offsets.size();
  });
}

TEST_CASE("a swizzle permutes, keeps runs, and is its own inverse") {
  for (int bits = 0; bits <= 3; ++bits) {
    const Swizzle swizzle(bits, 2, 3);
    CHECK(for_all(1024, [&](int i) {
      return swizzle(swizzle(i)) == i && swizzle(i) % 4 == i % 4 && swizzle(i) / 32 == i / 32;
    }));
    CHECK(swizzle(0b111'000'00) == (0b111'000'00 | ((1 << bits) - 1) << 2));
  }
}

TEST_CASE("a fragment can be transposed, repeated and traded") {
  const Fragment matrix(8, 8, {{{4, 8}, 2}, {{16, 1}, 8}});
  const Fragment wide = matrix.repeated(4), turned = wide.transposed(), traded = wide.traded(2, 4);
  CHECK(wide.columns == 32);
  CHECK(for_all(32 * 8, [&](int i) {
    const int lane = i % 32, value = i / 32;
    const int row = lane / 4, column = value / 2 * 8 + lane % 4 * 2 + value % 2;
    const int other_lane = (lane & ~2) | (value & 4) / 2,
              other_value = (value & ~4) | (lane & 2) * 2;
    return wide.layout(i) == row + 8 * column && turned.layout(i) == column + 32 * row &&
           wide.in(row_major({8, 32}))(i) == 32 * row + column &&
           traded.layout(other_lane, other_value) == wide.layout(i);
  }));
  CHECK(in_reading_order(4, 16, 2).in(row_major({4, 16})) == Layout({32, 2}, {2, 1}));
}

}  // namespace
}  // namespace pyhip_aot::device
