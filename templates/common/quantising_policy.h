// For WaveGemms on FP8 or INT8: takes a 16-bit `a` and quantises it on its way to shared memory, as
// the quantize op would. Every block repeats that, which for few rows costs less than a launch.
#pragma once

#include "common/byte_group.h"
#include "common/chunks.h"
#include "common/fp8_operands.h"
#include "prelude/lanes.h"

namespace pyhip_aot::device::fp8 {

template <class T, i32 to_format>
struct WideMatrix {
  static constexpr i32 format = to_format;

  Matrix<const T> values;
  i32 scale_rounding;
  bool has_one_scale;
  i32 columns = values.columns;

  PYHIP_DEVICE WideMatrix block(i32 row, i32 column, i32 height, i32 width) const {
    return {values.block(row, column, height, width), scale_rounding, has_one_scale};
  }
};

// The largest magnitude in each of a tile's rows, as a block finds it.
template <i32 rows, i32 waves>
class RowSurvey {
 public:
  // For the whole block. Each wave takes rows in turn, or with fewer rows than waves, a part of
  // one.
  template <class T>
  PYHIP_DEVICE void take(const Matrix<const T>& band) {
    const i32 parts = band.rows == 1 ? waves : band.rows <= waves / 2 ? 2 : 1;
    PYHIP_NO_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      const i32 part = (wave_id() - row * parts) & (waves - 1);
      const bool has_part = row < band.rows && part < parts;
      const u32 own = has_part ? largest_in(band.block(row, 0, 1, band.columns), part, parts) : 0;
      if (lane_id() == 0) store_shared(&largest_[wave_id() / 4][row][wave_id() % 4], own);
    }
    barrier();
  }

  template <class Wide>
  PYHIP_DEVICE ByteGroup group_of(const Wide& a, u32 row) const {
    u32 largest = of_row(row);
    PYHIP_NO_UNROLL
    for (i32 other = 0; a.has_one_scale && other < a.values.rows; ++other)
      largest = max(largest, of_row(other));
    return ByteGroup::fitting(a, largest);
  }

 private:
  template <class T>
  static PYHIP_DEVICE u32 largest_in(const Matrix<const T>& row, i32 part, i32 parts) {
    constexpr i32 together = 4, width = together * wave_size * chunk_values<T>;
    u32 largest = 0;
    PYHIP_NO_UNROLL
    for (i32 first = part * width; first < row.columns; first += parts * width) {
      Chunk chunks[together];
      AlignedReader<T, width>(row.block(0, first, 1, width))
          .template read<Chunk>(chunks, [](u32 i) { return Place{0, i * wave_size + lane_id()}; });
      PYHIP_UNROLL
      for (const Chunk& chunk : chunks)
        largest = max(largest, largest_magnitude(from_chunk<T>(chunk)));
    }
    return across_wave(largest, Largest{});
  }

  PYHIP_DEVICE u32 of_row(u32 row) const {
    u32 largest = 0;
    PYHIP_UNROLL
    for (const auto& of_four_waves : largest_) {
      const auto four = load_shared<Chunk>(&of_four_waves[row][0]);
      largest = max(largest, max(max(four[0], four[1]), max(four[2], four[3])));
    }
    return largest;
  }

  alignas(chunk_bytes) u32 largest_[waves / 4][rows][4];  // rows side by side share no bank
};

// For one wave. A lane takes eight values, so two fill a cell, and sixteen a step of a row.
template <class Wide, class T, class ByteTile, i32 rows, bool has_blocks>
class QuantisingLoader {
 public:
  using Source = Wide;
  using Tile = ByteTile;

  PYHIP_DEVICE explicit QuantisingLoader(const Source& band) : band_(band), reader_(band.values) {}

  // Without blocks, this comes before the first store().
  template <class Survey>
  PYHIP_DEVICE void fit(const Survey& survey) {
    const ByteGroup own = survey.group_of(band_, lane_id() % rows);
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) groups_[round] = own.of_lane(place(round).row);
  }

  PYHIP_DEVICE void fetch() {
    reader_.template read<Chunk>(fetched_, [](i32 round) {
      return Place{place(round).row, 2 * place(round).column + half()};
    });
  }

  PYHIP_DEVICE void store(Tile& tile) const {
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) {
      ByteGroup group = groups_[round];
      Vector<u32, 2> codes{};
      // Or the compiler unpacks it right after its load, and so waits for every load in flight.
      Chunk fetched = fetched_[round];
      PYHIP_UNROLL
      for (i32 word = 0; word < Chunk::size; ++word) pin(fetched[word]);
      if (round * round_rows < band_.values.rows) {
        const auto values = from_chunk<T>(fetched);
        if constexpr (has_blocks) {
          group = ByteGroup::fitting(
              band_, across_lanes<1, row_lanes>(largest_magnitude(values), Largest{}));
        }
        codes = group.encode<true>(values);
      }
      if constexpr (has_blocks) {
        store_shared(&tile.codes.slots[slot(round)][2 * half()], codes);
        if (lane_id() % row_lanes == 0)
          store_shared(&tile.scales.slots[place(round).row], group.scale());
      } else {
        store_shared(&tile.slots[slot(round)][2 * half()], codes);
      }
    }
  }

 private:
  static constexpr i32 row_lanes = block_values / chunk_values<T>;
  static constexpr i32 round_rows = wave_size / row_lanes, rounds = rows / round_rows;
  using Codes = SharedTile<Chunk, rows, block_values / chunk_bytes, wave_size>;
  static_assert(Tile::columns == Codes::columns);

  static PYHIP_DEVICE u32 half() { return static_cast<u32>(lane_id()) % 2; }
  static PYHIP_DEVICE u32 slot(i32 round) { return (round * wave_size + lane_id()) / 2; }
  static PYHIP_DEVICE Place place(i32 round) { return Codes::place_of(slot(round)); }

  Source band_;
  AlignedReader<T, block_values> reader_;
  Chunk fetched_[rounds] = {};
  ByteGroup groups_[rounds];
};

// Bytes is the policy for an `a` that is quantised already. In its problem, a's scales are absent.
template <class Config, class Bytes, class T, i32 format, bool has_blocks>
struct QuantisingPolicy : Bytes {
  using Wide = WideMatrix<T, format>;
  using LoaderA =
      QuantisingLoader<Wide, T, typename Bytes::LoaderA::Tile, Config::block_m, has_blocks>;
  static constexpr bool surveys_rows = !has_blocks;
};

}  // namespace pyhip_aot::device::fp8
