// Matrices in global memory, and readers that walk a band of their rows along k.
#pragma once

#include "common/stored_order.h"

namespace pyhip_aot::device {

template <class T>
struct Matrix {
  T* data = nullptr;
  i64 stride = 0;
  i32 rows = 0;
  i32 columns = 0;
  StoredOrder layout = StoredOrder::strided;
  i64 column_stride = 1;
  u32 first_column = 0;  // of the whole matrix, where the layout began

  // The part that starts at (row, column), cut to at most height x width.
  PYHIP_DEVICE Matrix block(i32 row, i32 column, i32 height, i32 width) const {
    Matrix part = *this;
    part.data += row_offset<T>(layout, row, stride);
    part.rows = min(rows - row, height);
    part.drop_columns(column);
    part.columns = min(part.columns, width);
    return part;
  }

  PYHIP_DEVICE void drop_columns(i32 count) {
    data += column_offset<T>(layout, first_column, count, column_stride);
    first_column += count;
    columns -= count;
  }

  template <class Index>
  PYHIP_DEVICE Index offset(Place place) const {
    return row_offset<T>(layout, place.row, static_cast<Index>(stride)) +
           column_offset<T>(layout, 0, place.column, static_cast<Index>(column_stride));
  }

  PYHIP_DEVICE T* at(Place place) const { return data + offset<i64>(place); }
};

// A reader takes `width` columns at a time. read<Cell>(cells, place_of) fills cells[i] from
// place_of(i), whose column counts cells, and moves on. Past the last column it gives 0. Past
// the last row it gives 0 if it `zeroes_rows`; otherwise those results must never be stored.

// For rows that start on a cell, hold whole cells and lie within window_bytes of the first.
template <class T, i32 width>
class AlignedReader {
 public:
  static constexpr bool zeroes_rows = true;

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

  PYHIP_DEVICE void advance() { band_.drop_columns(width); }

 private:
  template <class Cell>
  PYHIP_DEVICE bool holds(Place place) const {
    const bool has_row = static_cast<i32>(place.row) < band_.rows;
    const bool has_column = static_cast<i32>(place.column) * values_in<Cell, T> < band_.columns;
    return has_row && has_column;
  }

  template <class Cell>
  PYHIP_DEVICE u32 offset(Place place) const {
    return band_.template offset<u32>({place.row, place.column * values_in<Cell, T>}) * sizeof(T);
  }

  Matrix<const T> band_;
};

// For any stride, at the alignment of one element. Only `ragged` rows may end inside a cell.
template <class T, i32 width, bool ragged>
class PointerReader {
 public:
  static constexpr bool zeroes_rows = false;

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
    band_.drop_columns(width);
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
    if constexpr (ragged && values_in<Cell, T> > 1) {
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

template <bool is_aligned, bool is_ragged = true>
struct ReaderFor {
  template <class T, i32 width>
  using Type = Either<is_aligned, AlignedReader<T, width>, PointerReader<T, width, is_ragged>>;
};

}  // namespace pyhip_aot::device
