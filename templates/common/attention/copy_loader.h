// A loader (see loaders.h) that copies aligned rows straight to shared memory. `channels` counts
// pairs of bytes. Its source also has find_for_wave(key), and reach(found, tile_key, row), which
// says where a row starts.
#pragma once

#include "common/attention/loaders.h"
#include "prelude/wave_copies.h"

namespace pyhip_aot::device::attention {

template <class Config, i32 channels, class Source>
class CopyLoader;

#if defined(PYHIP_AOT_HAS_WAVE_COPIES)
template <class Config, i32 channels, class Source>
class CopyLoader {
 public:
  using Tile = PanelTile<Config::block_n>;
  static_assert(Tile::panel_chunks % Config::threads == 0);
  static constexpr i32 panels = channels / panel_channels;
  static constexpr i32 rounds = Tile::panel_chunks / Config::threads;
  static constexpr i32 buffers = 2, copies = panels * rounds;

  PYHIP_DEVICE explicit CopyLoader(const KeyRows<Source>& rows)
      : rows_(rows), tile_key_(rows.range.origin(Config::block_n)) {}

  PYHIP_DEVICE void start(Chunk* shared) {
    find(tile_key_);
    copy(shared);
  }

  PYHIP_DEVICE Tile advance(Chunk* shared) {
    const Tile next = filling(shared);
    buffer_ ^= 1;
    tile_key_ += Config::block_n;
    copy(shared);
    return next;
  }

 private:
  static constexpr bool wave_finds_together = Source::keys_together > 1;
  static_assert(!wave_finds_together || Source::keys_together * panel_cells >= wave_size);
  static constexpr i32 rounds_a_find = cdiv(Source::keys_together * panel_cells, Config::threads);

  PYHIP_DEVICE Tile filling(Chunk* shared) const {
    return Tile(shared + buffer_ * panels * Tile::panel_chunks);
  }

  PYHIP_DEVICE u32 first_slot(i32 round) const {
    return round * Config::threads + wave_ * wave_size;
  }
  static PYHIP_DEVICE Place place(i32 round) {
    return Tile::place_of(round * Config::threads + thread_id());
  }

  PYHIP_DEVICE void find(i32 tile_key) {
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; round += rounds_a_find) {
      const u32 row = wave_finds_together ? first_slot(round) / panel_cells : place(round).row;
      found_[round / rounds_a_find] =
          rows_.source.find_for_wave(rows_.range.nearest(tile_key + static_cast<i32>(row)));
    }
  }

  PYHIP_DEVICE void copy(Chunk* shared) {
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) {
      const Reach row =
          rows_.source.reach(found_[round / rounds_a_find], tile_key_, place(round).row);
      u32 row_channels = rows_.channels;
      if constexpr (Config::pads != 0) pin(row_channels);  // or each comparison keeps a register
      const bool is_wanted = rows_.range.holds(tile_key_ + static_cast<i32>(place(round).row));
      PYHIP_UNROLL
      for (i32 panel = 0; panel < panels; ++panel) {
        const u32 channel =
            (panel * panel_cells + place(round).column) * chunk_values<typename Source::Value>;
        const bool is_real = Config::pads == 0 || channel < row_channels;
        copy_if<Chunk>(is_wanted && is_real,
                       static_cast<const Chunk*>(row.base) + panel * panel_cells,
                       row.offset + place(round).column * chunk_bytes,
                       filling(shared).slot(panel, first_slot(round)));
      }
    }
    end_batch();
    find(tile_key_ + Config::block_n);
  }

  KeyRows<Source> rows_;
  i32 tile_key_;
  i32 found_[rounds / rounds_a_find] = {};  // for the tile that is copied next
  u32 buffer_ = 0;
  u32 wave_ = wave_id();
};
#endif

}  // namespace pyhip_aot::device::attention
