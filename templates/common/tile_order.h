// Which tile of the result a block computes. Any number of blocks covers each tile once.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

// Index is u32 when the grid holds every tile, and u64 when it is folded.
template <class Index>
class TileOrder {
 public:
  PYHIP_DEVICE TileOrder(i32 tiles_m, i32 tiles_n) : tiles_m_(tiles_m), tiles_n_(tiles_n) {}

  PYHIP_DEVICE Index count() const { return Index{tiles_m_} * tiles_n_; }

  // Blocks are dealt to the XCDs in turn, and each XCD has its own L2. So each gets one stretch of
  // a walk that goes down a band of tile rows before it moves right.
  PYHIP_DEVICE Place operator[](Index block) const {
    const Index xcd = block % xcds;
    const Index position = xcd * (count() / xcds) + min(xcd, count() % xcds) + block / xcds;
    const u32 band_tiles = band_rows * tiles_n_;
    const u32 first_row = static_cast<u32>(position / band_tiles) * band_rows;
    const auto in_band = static_cast<u32>(position % band_tiles);
    const u32 height = min(tiles_m_ - first_row, u32{band_rows});
    return {first_row + in_band % height, in_band / height};
  }

 private:
  static constexpr u32 band_rows = 8;

  u32 tiles_m_;
  u32 tiles_n_;
};

}  // namespace pyhip_aot::device
