// Loads 4-bit codes, and fills a tile with their 16-bit values. A thread takes a unit of 32 codes
// at a time. The format gives:
//
//   Source                           a matrix with `codes`, and what else it takes to decode them
//   Tile<Values>                     the values, and anything that the product needs besides
//   Terms<rounds, width, Reader>     fetch() loads the rest for each of the thread's units,
//                                    decoder() is for a half of one, and store() adds it to a tile
#pragma once

#include "common/loader.h"

namespace pyhip_aot::device {

template <class Format, i32 rows, i32 width, i32 threads, template <class, i32> class Reader>
class DecodingLoader {
  using Values = SharedTile<Chunk, rows, width / 8, threads>;

 public:
  using Source = typename Format::Source;
  using Tile = typename Format::template Tile<Values>;

  PYHIP_DEVICE explicit DecodingLoader(const Source& band) : codes_(band.codes), terms_(band) {}

  PYHIP_DEVICE void fetch() {
    codes_.template read<Chunk>(fetched_, [](i32 round) { return unit_of(round); });
    terms_.fetch([](i32 round) { return unit_of(round); });
  }

  // Pairs of lanes start at different quarters, so that eight lanes write to all the banks.
  PYHIP_DEVICE void store(Tile& tile) const {
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) {
      const u32 index = round * threads + filler<threads>();
      if (units % threads != 0 && index >= units) continue;
      const Chunk codes = fetched_[round];
      PYHIP_UNROLL
      for (u32 half = 0; half < 2; ++half) {
        const u32 slot = 4 * index + (2 * half ^ index / 2 % 4);
        const u32 quarter = Values::place_of(slot).column % 4;
        const auto decode = terms_.decoder(round, quarter < 2);
        const u32 even = quarter < 2 ? codes[0] : codes[2];
        const u32 odd = quarter < 2 ? codes[1] : codes[3];
        store_shared(&tile.slots[slot], decode(quarter % 2 == 0 ? even : odd));
        store_shared(&tile.slots[slot ^ 1], decode(quarter % 2 == 0 ? odd : even));
      }
      terms_.store(tile, round, unit_of(round));
    }
  }

 private:
  static constexpr i32 units = rows * width / 32;
  static constexpr i32 rounds = cdiv(units, threads);

  // The 32 values that belong in the thread's four slots.
  static PYHIP_DEVICE Place unit_of(i32 round) {
    const Place first = Values::place_of(4 * (round * threads + filler<threads>()));
    return {first.row, first.column / 4};
  }

  Reader<u8, width / 2> codes_;
  typename Format::template Terms<rounds, width, Reader> terms_;
  Chunk fetched_[rounds] = {};
};

// A fetched byte or half word. Used as it is, it would be masked at the top of the loop, which
// waits for every load.
template <i32 bits>
PYHIP_DEVICE u32 masked_late(u32 fetched) {
  u32 high = fetched << (32 - bits);
  pin(high);
  return high >> (32 - bits);
}

}  // namespace pyhip_aot::device
