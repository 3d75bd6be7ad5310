// Matrices of E2M1 codes with a scale byte for each block, and a loader that decodes them.
#pragma once

#include "common/loader.h"
#include "common/mxfp4.h"

namespace pyhip_aot::device {

// Columns count values, in whole blocks.
template <i32 block_values>
struct Fp4Matrix {
  Matrix<const u8> codes;
  Matrix<const u8> scales;
  i32 columns = 2 * codes.columns;

  PYHIP_DEVICE Fp4Matrix block(i32 row, i32 column, i32 height, i32 width) const {
    return {codes.block(row, column / 2, height, width / 2),
            scales.block(row, column / block_values, height, width / block_values)};
  }
};

// Fills a tile of bf16, which holds every scaled code exactly. A thread takes 32 codes at a time.
// Format gives `block_values` and unit(scale byte).
template <class Format, i32 rows, i32 width, i32 threads, template <class, i32> class Reader>
class DecodingLoader {
 public:
  using Source = Fp4Matrix<Format::block_values>;
  using Tile = SharedTile<Chunk, rows, width / 8, threads>;

  PYHIP_DEVICE explicit DecodingLoader(const Source& band)
      : codes_(band.codes), scales_(band.scales) {}

  PYHIP_DEVICE void fetch() {
    codes_.template read<Chunk>(fetched_codes_, [](i32 round) { return unit_of(round); });
    scales_.template read<u8>(fetched_scales_, [](i32 i) {
      const Place unit = unit_of(i / unit_scales);
      return Place{unit.row, unit.column * unit_scales + i % unit_scales};
    });
  }

  // Pairs of lanes start at different quarters, so that eight lanes write to all the banks.
  PYHIP_DEVICE void store(Tile& tile) const {
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) {
      const u32 index = round * threads + thread_id();
      if (units % threads != 0 && index >= units) continue;
      const Chunk codes = fetched_codes_[round];
      const f32 first_unit = unit_from(fetched_scales_[round * unit_scales]);
      const f32 last_unit = unit_from(fetched_scales_[(round + 1) * unit_scales - 1]);
      PYHIP_UNROLL
      for (u32 half = 0; half < 2; ++half) {
        const u32 slot = 4 * index + (2 * half ^ index / 2 % 4);
        const u32 quarter = Tile::place_of(slot).column % 4;
        const mxfp4::Decoder decode(quarter < 2 ? first_unit : last_unit);
        const u32 even = quarter < 2 ? codes[0] : codes[2];
        const u32 odd = quarter < 2 ? codes[1] : codes[3];
        store_shared(&tile.slots[slot], decode(quarter % 2 == 0 ? even : odd));
        store_shared(&tile.slots[slot ^ 1], decode(quarter % 2 == 0 ? odd : even));
      }
    }
  }

 private:
  static constexpr i32 unit_scales = 32 / Format::block_values;
  static constexpr i32 units = rows * width / 32;
  static constexpr i32 rounds = cdiv(units, threads);

  // Used as it is, the byte would be masked at the top of the loop, which waits for every load.
  static PYHIP_DEVICE f32 unit_from(u32 scale) {
    u32 high = scale << 24;
    pin(high);
    return Format::unit(high >> 24);
  }

  // The 32 values that belong in the thread's four slots.
  static PYHIP_DEVICE Place unit_of(i32 round) {
    const Place first = Tile::place_of(4 * (round * threads + thread_id()));
    return {first.row, first.column / 4};
  }

  Reader<u8, width / 2> codes_;
  Reader<u8, width / Format::block_values> scales_;
  Chunk fetched_codes_[rounds] = {};
  u32 fetched_scales_[rounds * unit_scales] = {};
};

}  // namespace pyhip_aot::device
