// A paged cache as a source of keys or values, in each of its layouts.
#pragma once

#include "common/attention/copy_loader.h"
#include "common/divisor.h"

namespace pyhip_aot::device::attention {

// One sequence's pages for one head. Strides count elements. A column is a chunk of channels, or
// one channel where a chunk holds consecutive keys.
struct Pages {
  const void* head;  // in the cache's first page
  const i32* table;
  i64 page_stride;
  u32 slot_stride;
  u32 column_stride;
  Divisor page_size;
  u32 last_page;
};

// `page_run` divides the page size.
template <class Stored, i32 page_run>
struct PagedRows : Pages {
  using Value = Stored;
  static constexpr i32 keys_together = page_run;

  PYHIP_DEVICE i32 find(i32 key) const { return load_global<i32>(entry(key)); }
  PYHIP_DEVICE const Stored* at(i32 page, i32 key, u32 column) const {
    return start_of(page) + u64{slot(key) * slot_stride} + u64{column * column_stride};
  }

  PYHIP_DEVICE i32 find_for_wave(i32 key) const { return load_uniform(entry(key)); }
  PYHIP_DEVICE Reach reach(i32 page, i32 tile_key, u32 row) const {
    const u32 own = slot(tile_key + row / page_run * page_run) + row % page_run;
    return {start_of(page), own * slot_stride * u32{sizeof(Stored)}};
  }

 private:
  PYHIP_DEVICE const i32* entry(u32 key) const { return table + page_size.quotient(key); }
  PYHIP_DEVICE u32 slot(u32 key) const { return page_size.remainder(key); }

  // A page that the cache does not have is read as its last.
  PYHIP_DEVICE const Stored* start_of(u32 page) const {
    return static_cast<const Stored*>(head) + min(page, last_page) * page_stride;
  }
};

// Which chunks lie side by side: one key's, those of neighbouring keys, or a channel's keys.
enum class Packing : u8 { kRows, kChunkColumns, kChannelColumns };

template <class T, class Stored, Packing packing>
using PieceFor = Either<packing == Packing::kChannelColumns, ColumnPiece<T, Stored>,
                        RowPiece<T, Stored, packing == Packing::kChunkColumns>>;

// What a tile holds. Copies cannot widen FP8, and wide heads leave CDNA room for a second block
// only if they stay narrow.
template <class Config>
using TileValue =
    Either<Config::async_copy != 0 || (wave_size == 64 && Config::block_d >= 256 &&
                                       Config::takes_any == 0 && Config::form != symbol("packed")),
           Element<Config::stored>, Element<Config::dtype>>;

template <class Config, class Stored, Packing packing>
PYHIP_DEVICE auto cache_loader(const KeyRows<Pages>& rows) {
  using Source = PagedRows<Stored, Config::page_run>;
  using Piece = PieceFor<TileValue<Config>, Stored, packing>;
  using Loader = Either<Config::async_copy != 0,
                        CopyLoader<Config, Config::block_d * sizeof(Stored) / 2, Source>,
                        GatherLoader<Config, Config::block_d, Piece, Source>>;
  return Loader({{rows.source}, rows.range, rows.channels, rows.is_aligned});
}

// For a type and a layout that are known only at run time. A tile's loads overlap each other, but
// only other blocks' products.
template <class Config, bool holds_values>
class AnyCacheLoader {
 public:
  static constexpr i32 buffers = 1, copies = 0;
  using Tile = PanelTile<Config::block_n>;

  PYHIP_DEVICE AnyCacheLoader(const KeyRows<Pages>& rows, i32 stored, bool is_nhd)
      : rows_(rows),
        stored_(stored),
        is_nhd_(is_nhd),
        tile_key_(rows.range.origin(Config::block_n)) {
    // Scalar registers are too few for the steps of every form.
    pin(rows_.source.slot_stride);
    pin(rows_.source.column_stride);
    pin(rows_.source.page_stride);
  }

  PYHIP_DEVICE void start(Chunk* /*shared*/) {}

  PYHIP_DEVICE Tile advance(Chunk* shared) {
    if (tile_key_ < rows_.range.end) {
      if (stored_ == Config::dtype) {
        load_as<Element<Config::dtype>>(Tile(shared));
      } else {
        load_as<TargetFp8>(Tile(shared));
      }
    }
    tile_key_ += Config::block_n;
    return Tile(shared);
  }

 private:
  template <class Stored>
  PYHIP_DEVICE void load_as(const Tile& tile) const {
    if (holds_values && !is_nhd_) {
      cache_loader<Config, Stored, Packing::kChannelColumns>(rows_).load_now(tile, tile_key_);
    } else {
      cache_loader<Config, Stored, Packing::kRows>(rows_).load_now(tile, tile_key_);
    }
  }

  KeyRows<Pages> rows_;
  i32 stored_;
  bool is_nhd_;
  i32 tile_key_;
};

}  // namespace pyhip_aot::device::attention
