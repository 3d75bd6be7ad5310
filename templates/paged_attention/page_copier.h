// A warpgroup copies rows of a paged cache into the tiles that the tensor cores read. TMA is
// cheaper, but needs whole boxes from one page, and would bring whatever lies in a page's unused
// slots.
#pragma once

#include "common/attention/key_range.h"
#include "common/attention/widen.h"
#include "common/chunks.h"
#include "common/divisor.h"
#include "common/tma/pipeline.h"

namespace pyhip_aot::device::attention {

inline constexpr i32 copier_threads = 128, box_keys = 16;

// One head of a cache whose rows start on 16 bytes, and lie within 64 GiB. Strides count chunks.
template <class Stored>
struct CacheHead {
  const Chunk* first;
  u32 page_stride;
  u32 slot_stride;
  u32 row_chunks;

  PYHIP_DEVICE CacheHead(const Stored* head, i64 page_elements, u32 slot_elements, u32 channels)
      : first(reinterpret_cast<const Chunk*>(head)),
        page_stride(static_cast<u32>(page_elements / chunk_values<Stored>)),
        slot_stride(slot_elements / chunk_values<Stored>),
        row_chunks(channels / chunk_values<Stored>) {}
};

// Each warp has a quarter of a tile's rows, and each of its lanes looks one of them up. Then eight
// lanes copy a line of 128 bytes. Keys outside the range, and channels past a row's, become zeros.
// FP8 is widened in registers, where each tile arrives while the one before is being stored.
template <class Stored, i32 tile_keys, i32 channels>
class PageCopier {
  static constexpr i32 warp_keys = tile_keys / (copier_threads / wave_size), line_chunks = 8;
  static constexpr i32 round_keys = wave_size / line_chunks, rounds = warp_keys / round_keys;
  static constexpr i32 chunks = channels / chunk_values<Stored>, lines = cdiv(chunks, line_chunks);
  static constexpr bool widens = sizeof(Stored) == 1;
  static constexpr u32 outside = ~0U;
  using Own = Share<in_reading_order(round_keys, line_chunks)>;
  static_assert(warp_keys <= wave_size && warp_keys % round_keys == 0);

 public:
  struct Slot {
    u32 page;
    u32 number;  // or `outside`
  };

  // A tile in the cache. Each lane has the offset of its own row.
  struct Rows {
    const Chunk* first;
    u32 row_chunks;
    u32 offset;
  };

  template <class Arguments>
  PYHIP_DEVICE PageCopier(const Arguments& p, const Divisor& page_size, i32 sequence,
                          KeyRange range, i32 warp)
      : table_(p.page_table + sequence * p.table_stride),
        page_size_(page_size),
        last_page_(p.pages - 1),
        range_(range),
        first_row_(warp * warp_keys) {}

  PYHIP_DEVICE Slot find(i32 tile_key) const {
    const i32 key = tile_key + first_row_ + lane_id();
    if (lane_id() >= warp_keys || !range_.holds(key)) return {0, outside};
    return {load_global<u32>(table_ + page_size_.quotient(key)), page_size_.remainder(key)};
  }

  // A page that the cache does not have is read as its last.
  PYHIP_DEVICE Rows rows(const CacheHead<Stored>& head, Slot slot) const {
    const u32 offset =
        min(slot.page, last_page_) * head.page_stride + slot.number * head.slot_stride;
    return {head.first, head.row_chunks, slot.number == outside ? outside : offset};
  }

  static PYHIP_DEVICE void prefetch(const Rows& tile) {
    if (tile.offset == outside) return;
    PYHIP_UNROLL
    for (u32 chunk = 0; chunk < chunks; chunk += line_chunks)
      hopper::prefetch_line(tile.first + tile.offset + min(chunk, tile.row_chunks - 1));
  }

  // Comes before the first tile is filled.
  PYHIP_DEVICE void begin(const Rows& first) {
    if constexpr (widens) {
      PYHIP_UNROLL
      for (i32 round = 0; round < rounds; ++round) fetch(first, round);
    }
  }

  // `next` is the tile of the next call. The ring's stages count an arrival from each thread.
  template <class Ring>
  PYHIP_DEVICE void fill(Ring& ring, typename Ring::Cursor& at, const Rows& own, const Rows& next) {
    auto& tile = ring.wait_until_free(at);
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) {
      if constexpr (widens) {
        store(tile, round);
        fetch(next, round);
      } else {
        copy(tile, own, round);
      }
    }
    if constexpr (widens) {
      hopper::publish_shared_writes();
      ring.filled(at).arrive();
    } else {
      hopper::arrive_after_copies(ring.filled(at));
    }
    at.advance();
  }

  PYHIP_DEVICE bool is_inside(i32 tile_key) const {
    return tile_key >= range_.first && tile_key + tile_keys <= range_.end;
  }

  // The same by TMA, for a tile inside the range whose boxes each lie in one page. The axes of
  // `cache` are (channel, head, slot, page).
  template <class Ring>
  PYHIP_DEVICE void fill_by_boxes(Ring& ring, typename Ring::Cursor& at, const TensorMap& cache,
                                  i32 head, Slot slot) const {
    auto& tile = ring.wait_until_free(at);
    const i32 row = first_row_ + lane_id();
    if (lane_id() < warp_keys && row % box_keys == 0) {
      ring.filled(at).arrive_expecting(box_keys * chunks * chunk_bytes);
      const auto page = static_cast<i32>(min(slot.page, last_page_));
      PYHIP_UNROLL
      for (i32 chunk = 0; chunk < chunks; chunk += line_chunks) {
        const hopper::DeepCorner<2> corner{
            head, chunk * chunk_values<Stored>, {static_cast<i32>(slot.number), page}};
        hopper::tma_load(tile.chunk_at(row, chunk), cache, corner, ring.filled(at));
      }
    } else {
      ring.filled(at).arrive();
    }
    hopper::sync_warp();
    at.advance();
  }

 private:
  PYHIP_DEVICE i32 row_of(i32 round) const { return first_row_ + round * round_keys + Own::row(); }

  // Calls visit(line, address, whether the cache has it) for the lane's chunks of one row.
  template <class Visit>
  static PYHIP_DEVICE void for_each_chunk(const Rows& tile, i32 round, const Visit& visit) {
    const u32 offset = shuffle(tile.offset, round * round_keys + Own::row());
    const Chunk* first = tile.first + (offset == outside ? 0 : offset) + Own::column();
    PYHIP_UNROLL
    for (i32 line = 0; line < lines; ++line) {
      const u32 chunk = line * line_chunks + Own::column();
      visit(line, first + line * line_chunks, offset != outside && chunk < tile.row_chunks);
    }
  }

  template <class Tile>
  PYHIP_DEVICE void copy(Tile& tile, const Rows& own, i32 round) const {
    for_each_chunk(own, round, [&](i32 line, const Chunk* from, bool is_real) {
      hopper::copy_chunk(tile.chunk_at(row_of(round), line * line_chunks + Own::column()), from,
                         is_real);
    });
  }

  PYHIP_DEVICE void fetch(const Rows& tile, i32 round) {
    for_each_chunk(tile, round, [&](i32 line, const Chunk* from, bool is_real) {
      codes_[round][line] = load_if<Chunk>(is_real, from, 0);
    });
  }

  // Half of a line's lanes store their two chunks in the other order, onto the other banks.
  template <class Tile>
  PYHIP_DEVICE void store(Tile& tile, i32 round) const {
    PYHIP_UNROLL
    for (i32 i = 0; i < 2 * lines; ++i) {
      const i32 chunk = i / 2 * line_chunks + Own::column();
      const u32 half = i % 2 ^ Own::column() / (line_chunks / 2);
      if (chunks % line_chunks == 0 || chunk < chunks) {
        store_shared(tile.chunk_at(row_of(round), 2 * chunk + half),
                     widened<typename Tile::Value, Stored>(codes_[round][i / 2], half));
      }
    }
  }

  const i32* table_;
  Divisor page_size_;
  u32 last_page_;
  KeyRange range_;
  i32 first_row_;
  Chunk codes_[widens ? rounds : 1][lines] = {};
};

}  // namespace pyhip_aot::device::attention
