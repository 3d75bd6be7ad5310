// A layout maps an index, or a coordinate, to an offset. It is a nested shape with a stride for
// each size: in (4,(2,3)):(2,(1,8)), coordinate (i,(j,k)) lies at 2i + j + 8k, and an index counts
// coordinates with i fastest. docs/layouts.md is the guide.
//
// Layouts are plain values, so that the algebra is ordinary code which the compiler, and the tool,
// can run. Kernels use them as constants and as template arguments.
#pragma once

#include "prelude/types.h"

namespace pyhip_aot::device {

#if defined(PYHIP_AOT_AMD) || defined(PYHIP_AOT_NVIDIA)
// Not constexpr: the compiler stops at a call, and quotes its line. So keep each cause on that
// line.
PYHIP_HOST_DEVICE inline void layout_error(const char* /*cause*/) {
#if defined(__CUDA_ARCH__)
  asm volatile("trap;");
#else
  __builtin_trap();
#endif
}
#else
struct LayoutError {
  const char* cause;
};
[[noreturn]] inline void layout_error(const char* cause) { throw LayoutError{cause}; }
#endif

inline constexpr i32 most_leaves = 16;

PYHIP_HOST_DEVICE constexpr i32 checked_offset(i64 value) {
  if (value > 0x7FFFFFFF) layout_error("a size or an offset is 2^31 or more");
  return static_cast<i32>(value);
}

// A number, or a nest of them, such as {4, {2, 3}}. It is kept flat, with its brackets counted.
struct Tuple {
  i32 count = 0;
  i32 items[most_leaves] = {};
  u8 opens[most_leaves] = {};   // before each item
  u8 closes[most_leaves] = {};  // after it

  // NOLINTBEGIN(google-explicit-constructor): shapes are written as nested braces
  PYHIP_HOST_DEVICE constexpr Tuple() {}
  PYHIP_HOST_DEVICE constexpr Tuple(i32 item) : count(1), items{item} {}
  PYHIP_HOST_DEVICE constexpr Tuple(const Tuple& a, const Tuple& b, const Tuple& c = Tuple(),
                                    const Tuple& d = Tuple(), const Tuple& e = Tuple()) {
    append(a);
    append(b);
    append(c);
    append(d);
    append(e);
    enclose();
  }
  // NOLINTEND(google-explicit-constructor)

  PYHIP_HOST_DEVICE constexpr void push(i32 item, u8 opened = 0, u8 closed = 0) {
    if (count == most_leaves) layout_error("a layout has room for 16 sizes");
    items[count] = item;
    opens[count] = opened;
    closes[count++] = closed;
  }

  PYHIP_HOST_DEVICE constexpr void append(const Tuple& part) {
    for (i32 i = 0; i < part.count; ++i) push(part.items[i], part.opens[i], part.closes[i]);
  }

  // Makes one tuple of the parts appended so far. One part alone gets no brackets.
  PYHIP_HOST_DEVICE constexpr void enclose() {
    if (end_of_part(0, 0) == count) return;
    ++opens[0];
    ++closes[count - 1];
  }

  // Past the last item of the part that starts at `first`, inside `outer` of that item's brackets.
  PYHIP_HOST_DEVICE constexpr i32 end_of_part(i32 first, i32 outer) const {
    i32 depth = opens[first] - outer - closes[first];
    i32 end = first + 1;
    for (; depth > 0; ++end) depth += opens[end] - closes[end];
    return end;
  }

  PYHIP_HOST_DEVICE constexpr i32 rank() const {
    i32 parts = 1;
    for (i32 end = end_of_part(0, 1); end < count; end = end_of_part(end, 0)) ++parts;
    return parts;
  }

  PYHIP_HOST_DEVICE constexpr Tuple part(i32 index) const {
    if (index < 0 || index >= rank()) layout_error("the layout has no mode of that number");
    if (count == 1) return *this;
    i32 first = 0, end = end_of_part(0, 1);
    for (; index > 0; --index) {
      first = end;
      end = end_of_part(first, 0);
    }
    Tuple inner;
    for (i32 i = first; i < end; ++i) inner.push(items[i], opens[i], closes[i]);
    if (first == 0) --inner.opens[0];
    if (end == count) --inner.closes[inner.count - 1];
    return inner;
  }

  PYHIP_HOST_DEVICE constexpr bool nests_like(const Tuple& other) const {
    bool is_alike = count == other.count;
    for (i32 i = 0; i < count; ++i)
      is_alike = is_alike && opens[i] == other.opens[i] && closes[i] == other.closes[i];
    return is_alike;
  }

  PYHIP_HOST_DEVICE constexpr bool operator==(const Tuple& other) const {
    bool is_equal = nests_like(other);
    for (i32 i = 0; i < count; ++i) is_equal = is_equal && items[i] == other.items[i];
    return is_equal;
  }
};

// The parts at the top of the shape are its modes. A single size with its stride is a leaf.
struct Layout {
  Tuple shape = 1;
  Tuple stride = 0;

  constexpr Layout() = default;

  PYHIP_HOST_DEVICE constexpr Layout(const Tuple& sizes, const Tuple& strides)
      : shape(sizes), stride(strides) {
    if (!shape.nests_like(stride)) layout_error("the shape and the stride nest differently");
    i64 size = 1, end = 1;
    for (i32 i = 0; i < shape.count; ++i) {
      if (shape.items[i] < 1) layout_error("a size is less than 1");
      if (stride.items[i] < 0) layout_error("a stride is negative");
      size *= shape.items[i];
      end += i64{shape.items[i] - 1} * stride.items[i];
      checked_offset(size | end);
    }
  }

  PYHIP_HOST_DEVICE constexpr i32 leaves() const { return shape.count; }
  PYHIP_HOST_DEVICE constexpr i32 rank() const { return shape.rank(); }
  PYHIP_HOST_DEVICE constexpr Layout mode(i32 index) const {
    return {shape.part(index), stride.part(index), Valid{}};
  }

  // How many indices it has.
  PYHIP_HOST_DEVICE constexpr i32 size() const {
    i32 product = 1;
    for (i32 i = 0; i < shape.count; ++i) product *= shape.items[i];
    return product;
  }

  // Its largest offset, plus one.
  PYHIP_HOST_DEVICE constexpr i32 cosize() const {
    i32 end = 1;
    for (i32 i = 0; i < shape.count; ++i) end += (shape.items[i] - 1) * stride.items[i];
    return end;
  }

  // Past size(), the last leaf goes on. At run time, use offset_at().
  PYHIP_HOST_DEVICE constexpr i32 operator()(i32 index) const {
    if (index < 0) layout_error("an index is negative");
    i64 offset = 0;
    for (i32 i = 0; i < shape.count; index /= shape.items[i++])
      offset += i64{i + 1 < leaves() ? index % shape.items[i] : index} * stride.items[i];
    return checked_offset(offset);
  }

  PYHIP_HOST_DEVICE constexpr i32 operator()(i32 first, i32 second) const {
    if (rank() != 2) layout_error("two coordinates need a layout of two modes");
    return checked_offset(i64{mode(0)(first)} + mode(1)(second));
  }

  PYHIP_HOST_DEVICE constexpr bool operator==(const Layout& other) const {
    return shape == other.shape && stride == other.stride;
  }

 private:
  struct Valid {};
  PYHIP_HOST_DEVICE constexpr Layout(const Tuple& sizes, const Tuple& strides, Valid /*tag*/)
      : shape(sizes), stride(strides) {}
};

// Dense, with the first size fastest.
PYHIP_HOST_DEVICE constexpr Layout column_major(const Tuple& shape) {
  Tuple stride = shape;
  for (i32 i = 0, below = 1; i < shape.count; ++i) {
    stride.items[i] = below;
    below = checked_offset(i64{below} * max(shape.items[i], 1));
  }
  return {shape, stride};
}

// Dense, with the last size fastest.
PYHIP_HOST_DEVICE constexpr Layout row_major(const Tuple& shape) {
  Tuple stride = shape;
  for (i32 i = shape.count - 1, below = 1; i >= 0; --i) {
    stride.items[i] = below;
    below = checked_offset(i64{below} * max(shape.items[i], 1));
  }
  return {shape, stride};
}

// Collects the modes of a layout.
class Modes {
 public:
  PYHIP_HOST_DEVICE constexpr void add(const Layout& mode) {
    shape_.append(mode.shape);
    stride_.append(mode.stride);
  }

  PYHIP_HOST_DEVICE constexpr void add(i32 size, i32 stride) {
    shape_.push(size);
    stride_.push(stride);
  }

  // As add(), but drops a size of 1, and lengthens the last leaf if this one continues it.
  PYHIP_HOST_DEVICE constexpr void merge(i32 size, i32 stride) {
    const i32 last = shape_.count - 1;
    if (last >= 0 && i64{shape_.items[last]} * stride_.items[last] == stride) {
      shape_.items[last] = checked_offset(i64{shape_.items[last]} * size);
    } else if (size > 1) {
      add(size, stride);
    }
  }

  // Ends the collecting. With no modes, it is 1:0.
  PYHIP_HOST_DEVICE constexpr Layout nested() {
    if (shape_.count == 0) return {};
    shape_.enclose();
    stride_.enclose();
    return {shape_, stride_};
  }

 private:
  Tuple shape_;
  Tuple stride_;
};

// The layout that has these as its modes.
template <class... Layouts>
PYHIP_HOST_DEVICE constexpr Layout nest(const Layouts&... layouts) {
  Modes modes;
  (modes.add(layouts), ...);
  return modes.nested();
}

// layout(index) for an index known only at run time. It compiles to the divisions and remainders by
// constants that one would write by hand, in the index's own type. If it `wraps`, it takes the
// index modulo the layout's size.
template <Layout layout, bool wraps = false, i32 leaf = 0, i32 below = 1, class Index>
PYHIP_DEVICE constexpr Index offset_at(Index index) {
  constexpr Index size = layout.shape.items[leaf], stride = layout.stride.items[leaf];
  if constexpr (leaf + 1 < layout.shape.count) {
    return index / Index{below} % size * stride +
           offset_at<layout, wraps, leaf + 1, below * size>(index);
  } else {
    return (wraps ? index / Index{below} % size : index / Index{below}) * stride;
  }
}

// XORs `bits` bits of an offset, from bit `base` up, with those `shift` places higher. It is its
// own inverse, and keeps runs of 2^base together.
struct Swizzle {
  i32 mask = 0;
  i32 shift = 0;

  constexpr Swizzle() = default;

  PYHIP_HOST_DEVICE constexpr Swizzle(i32 bits, i32 base, i32 distance) : shift(distance) {
    if (bits < 0 || base < 0) layout_error("a swizzle's bits or base is negative");
    if (shift < bits) layout_error("a swizzle's shift is less than its bits");
    if (i64{bits} + base + shift > 31) layout_error("a swizzle reaches past bit 30");
    mask = ((1 << bits) - 1) << base;
  }

  template <class Index>
  PYHIP_HOST_DEVICE constexpr Index operator()(Index offset) const {
    return offset ^ (offset >> shift & mask);
  }
};

// For a power of two.
PYHIP_HOST_DEVICE constexpr i32 log2_of(i32 power) {
  if (power < 1 || (power & (power - 1)) != 0) layout_error("a number is not a power of two");
  i32 bits = 0;
  for (; power > 1; power /= 2) ++bits;
  return bits;
}

}  // namespace pyhip_aot::device
