// Loads a 16-bit operand that is stored with k as its outer axis. See loader.h for what a loader
// is.
#pragma once

#include "common/loader.h"

namespace pyhip_aot::device {

template <class T>
struct TransposedMatrix {
  Matrix<const T> stored;
  i32 columns = stored.rows;

  PYHIP_DEVICE TransposedMatrix block(i32 row, i32 column, i32 height, i32 width) const {
    return {stored.block(column, row, width, height)};
  }
};

// A thread takes four values of k for eight rows, and turns them in its registers. Sixteen lanes
// take 64 of k, so that they write a whole line of shared memory.
template <class T, i32 rows, i32 width, i32 threads, template <class, i32> class Reader>
class TransposingLoader {
 public:
  static_assert(sizeof(T) == 2 && rows % 8 == 0 && width % 64 == 0);
  using Source = TransposedMatrix<T>;
  using Tile = SharedTile<Chunk, rows, width / 8, threads>;

  PYHIP_DEVICE explicit TransposingLoader(const Source& band) : stored_(band.stored) {}

  PYHIP_DEVICE void fetch() {
    fetched_depth_ = min(stored_.rows, width);
    if (Reader<T, rows>::zeroes_rows || fetched_depth_ > 0) {
      Reader<T, rows>(stored_.block(0, 0, width, rows)).template read<Chunk>(fetched_, [](i32 i) {
        const Place unit = unit_of(i / 4);
        return Place{4 * unit.column + i % 4, unit.row};
      });
    }
    stored_.data += width * stored_.stride;
    stored_.rows -= width;
  }

  PYHIP_DEVICE void store(Tile& tile) const {
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) {
      const Place unit = unit_of(round);
      if (units % threads != 0 && unit.column >= width / 4) continue;
      Chunk lines[4];
      PYHIP_UNROLL
      for (i32 i = 0; i < 4; ++i) {
        const bool exists =
            Reader<T, rows>::zeroes_rows || static_cast<i32>(4 * unit.column) + i < fetched_depth_;
        lines[i] = exists ? fetched_[4 * round + i] : Chunk{};
      }
      PYHIP_UNROLL
      for (u32 row = 0; row < 8; ++row) {
        const u32 halves = row % 2 == 0 ? 0x05040100 : 0x07060302;
        const Vector<u32, 2> four{{permute_bytes(lines[0][row / 2], lines[1][row / 2], halves),
                                   permute_bytes(lines[2][row / 2], lines[3][row / 2], halves)}};
        Chunk& cell = tile.slots[Tile::slot_of({8 * unit.row + row, unit.column / 2})];
        store_shared(&cell[unit.column % 2 * 2], four);
      }
    }
  }

 private:
  static constexpr i32 units = rows / 8 * (width / 4);
  static constexpr i32 rounds = cdiv(units, threads);

  // Which eight rows, and which four of k.
  static PYHIP_DEVICE Place unit_of(i32 round) {
    const u32 index = round * threads + filler<threads>();
    return {index / 16 % (rows / 8), index / (2 * rows) * 16 + index % 16};
  }

  Matrix<const T> stored_;
  i32 fetched_depth_ = 0;
  Chunk fetched_[4 * rounds] = {};
};

}  // namespace pyhip_aot::device
