// Row-major matrices in global memory, and readers that walk a band of their rows along k.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

template <class T>
struct Matrix {
  T* data;
  i64 stride;
  i32 rows;
  i32 columns;

  // The part that starts at (row, column), cut to at most height x width.
  PYHIP_DEVICE Matrix block(i32 row, i32 column, i32 height, i32 width) const {
    return {data + row * stride + column, stride, min(rows - row, height),
            min(columns - column, width)};
  }

  PYHIP_DEVICE T* at(Place place) const { return data + place.row * stride + place.column; }
};

template <class Cell, class T>
inline constexpr i32 values_in = sizeof(Cell) / sizeof(T);  // NOLINT(bugprone-sizeof-expression)

// A reader takes `width` columns at a time. read<Cell>(cells, place_of) fills cells[i] from
// place_of(i), whose column counts cells, and moves on. Past the last column it gives 0. What it
// gives past the last row is harmless, since those results are never stored.

// For rows that start on a cell, hold whole cells and lie within window_bytes of the first.
template <class T, i32 width>
class AlignedReader {
 public:
  PYHIP_DEVICE explicit AlignedReader(const Matrix<const T>& band) : band_(band) {}

  template <class Cell>
  PYHIP_DEVICE Cell load(Place place) const {
    return load_if<Cell>(holds<Cell>(place), band_.data, offset<Cell>(place));
  }

  template <class Cell, class Slot, i32 count, class PlaceOf>
  PYHIP_DEVICE void read(Slot (&cells)[count], const PlaceOf& place_of) {
    PYHIP_UNROLL
    for (i32 i = 0; i < count; ++i) cells[i] = load<Cell>(place_of(i));
    advance();
  }

#if defined(PYHIP_AOT_HAS_ASYNC_COPY)
  template <class Cell>
  PYHIP_DEVICE void copy(Place place, void* destination) const {
    copy_if<Cell>(holds<Cell>(place), band_.data, offset<Cell>(place), destination);
  }
#endif

  PYHIP_DEVICE void advance() {
    band_.data += width;
    band_.columns -= width;
  }

 private:
  template <class Cell>
  PYHIP_DEVICE bool holds(Place place) const {
    const bool has_row = static_cast<i32>(place.row) < band_.rows;
    const bool has_column = static_cast<i32>(place.column) * values_in<Cell, T> < band_.columns;
    return has_row && has_column;
  }

  template <class Cell>
  PYHIP_DEVICE u32 offset(Place place) const {
    return place.row * static_cast<u32>(band_.stride * sizeof(T)) +
           place.column * static_cast<u32>(sizeof(Cell));
  }

  Matrix<const T> band_;
};

// For any stride, at the alignment of one element. Only `ragged` rows may end inside a cell.
template <class T, i32 width, bool ragged>
class PointerReader {
 public:
  PYHIP_DEVICE explicit PointerReader(const Matrix<const T>& band) : band_(band) {}

  template <class Cell, class Slot, i32 count, class PlaceOf>
  PYHIP_DEVICE void read(Slot (&cells)[count], const PlaceOf& place_of) {
    if (band_.columns >= width) {
      PYHIP_UNROLL
      for (i32 i = 0; i < count; ++i) cells[i] = load_whole<Cell>(place_of(i));
    } else {
      PYHIP_UNROLL
      for (i32 i = 0; i < count; ++i) cells[i] = load_near_end<Cell>(place_of(i));
    }
    band_.data += width;
    band_.columns -= width;
  }

 private:
  template <class Cell>
  PYHIP_DEVICE const T* address(Place place) const {
    const auto last_row = static_cast<u32>(band_.rows - 1);
    return band_.at({min(place.row, last_row), place.column * values_in<Cell, T>});
  }

  template <class Cell>
  PYHIP_DEVICE Cell load_whole(Place place) const {
    if constexpr (values_in<Cell, T> == 1) {
      return load_global<Cell>(address<Cell>(place));
    } else {
      return load_unaligned(address<Cell>(place));
    }
  }

  template <class Cell>
  PYHIP_DEVICE Cell load_near_end(Place place) const {
    pin(place.column);  // runs once a tile, so nothing of it deserves a register in the loop
    const i32 left = band_.columns - static_cast<i32>(place.column) * values_in<Cell, T>;
    if (left <= 0) return Cell{};
    if constexpr (ragged) {
      return load_part(address<Cell>(place), left);
    } else {
      return load_whole<Cell>(place);
    }
  }

  // Rereading the last value, where a branch would skip it, keeps the loads in flight together.
  static PYHIP_DEVICE Chunk load_part(const T* first, u32 count) {
    constexpr u32 word_values = 4 / sizeof(T);
    Chunk part{};
    PYHIP_UNROLL
    for (u32 i = 0; i < 4 * word_values; ++i) {
      Vector<T, word_values> word{};
      word[i % word_values] = load_global<T>(first + min(i, count - 1));
      part[i / word_values] |= i < count ? bit_cast<u32>(word) : 0;
    }
    return part;
  }

  Matrix<const T> band_;
};

template <class T, i32 width>
using UnalignedReader = PointerReader<T, width, false>;
template <class T, i32 width>
using RaggedReader = PointerReader<T, width, true>;

}  // namespace pyhip_aot::device
