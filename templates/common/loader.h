// A loader brings one operand into shared memory, a tile at a time along k:
//
//   Source, Tile       what it reads and what it fills
//   fetch()            starts loading the next tile into registers
//   store(tile)        writes the fetched tile
//   copy(tile)         optional: starts `copies` copies of the next tile, straight to the tile
//   advance()          follows each copy()
//
// Past the end of k a loader gives zeros and touches no memory, so a pipeline never tests for it.
#pragma once

#include "common/matrix.h"
#include "common/shared_tile.h"

namespace pyhip_aot::device {

// Moves cells unchanged. Threads fill the slots in order, and the swizzle goes on the global side.
template <class T, i32 rows, i32 width, i32 threads, template <class, i32> class Reader,
          class Cell = Chunk>
class PlainLoader {
 public:
  static_assert(width * sizeof(T) % sizeof(Cell) == 0);
  using Source = Matrix<const T>;
  using Tile = SharedTile<Cell, rows, width * sizeof(T) / sizeof(Cell), threads>;
  static constexpr i32 copies = Tile::rounds;

  PYHIP_DEVICE explicit PlainLoader(const Source& band) : reader_(band) {}

  PYHIP_DEVICE void fetch() {
    reader_.template read<Cell>(fetched_, [](i32 round) { return Tile::place_of(slot(round)); });
  }

  PYHIP_DEVICE void store(Tile& tile) const {
    PYHIP_UNROLL
    for (i32 round = 0; round < Tile::rounds; ++round) {
      store_shared(&tile.slots[slot(round)], fetched_[round]);
    }
  }

  PYHIP_DEVICE void copy(Tile& tile) {
    PYHIP_UNROLL_BY(8)
    for (i32 round = 0; round < Tile::rounds; ++round) {
      reader_.template copy<Cell>(Tile::place_of(slot(round)),
                                  &tile.slots[round * threads + wave_id() * wave_size]);
    }
  }

  PYHIP_DEVICE void advance() { reader_.advance(); }

 private:
  static PYHIP_DEVICE u32 slot(i32 round) { return round * threads + filler<threads>(); }

  Reader<T, width> reader_;
  typename Tile::Slot fetched_[Tile::rounds] = {};
};

// For a quantised operand. The scales travel with the codes, so the pipeline's waits cover both.
template <class Quantised, class QuantisedTile, class Codes, class Scales>
class CodesAndScalesLoader {
 public:
  using Source = Quantised;
  using Tile = QuantisedTile;
  static constexpr i32 copies = Codes::copies + Scales::copies;

  PYHIP_DEVICE explicit CodesAndScalesLoader(const Source& band)
      : codes_(band.codes), scales_(band.scales) {}

  PYHIP_DEVICE void fetch() {
    codes_.fetch();
    scales_.fetch();
  }

  PYHIP_DEVICE void store(Tile& tile) const {
    codes_.store(tile.codes);
    scales_.store(tile.scales);
  }

  PYHIP_DEVICE void copy(Tile& tile) {
    codes_.copy(tile.codes);
    scales_.copy(tile.scales);
  }

  PYHIP_DEVICE void advance() {
    codes_.advance();
    scales_.advance();
  }

 private:
  Codes codes_;
  Scales scales_;
};

}  // namespace pyhip_aot::device
