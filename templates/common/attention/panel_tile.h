// Keys or values in shared memory: a row for each key, cut into panels of 64 16-bit channels, or
// 128 of FP8. One swizzle serves reads along a row (for q * k^T) and down the columns (for p * v)
// on every target.
#pragma once

#include "common/attention/widen.h"

namespace pyhip_aot::device::attention {

inline constexpr i32 panel_channels = 64, panel_cells = 8;

// A place's column counts cells, over all the panels.
template <i32 keys>
class PanelTile {
 public:
  static constexpr i32 panel_chunks = keys * panel_cells;

  PYHIP_DEVICE explicit PanelTile(Chunk* chunks) : chunks_(chunks) {}

  // The cell at `lane` moved by `step`. Their rows have no bit in common, nor have their columns.
  // The swizzle is linear, so a constant step costs an immediate offset and one of a few registers.
  PYHIP_DEVICE Chunk* at(Place lane, Place step) const {
    constexpr u32 swizzled_bits = 2 * panel_cells - 1;
    const u32 moved = slot_of(step);
    return chunks_ + (slot_of(lane) ^ (moved & swizzled_bits)) + (moved & ~swizzled_bits);
  }

  // As at(), where `lane` counts quads.
  PYHIP_DEVICE Quad* quad_at(Place lane, Place step) const {
    return reinterpret_cast<Quad*>(at({lane.row, lane.column / 2}, step)) + lane.column % 2;
  }

  // For each of a quad's channels, a cell of its values in eight consecutive keys.
  template <class T, class Stored, i32 channels = sizeof(Quad) / sizeof(Stored)>
  PYHIP_DEVICE Vector<Chunk, channels> read_down(Place lane, Place step) const {
    Vector<Chunk, channels> cells{};
    PYHIP_UNROLL
    for (u32 pair = 0; pair < 4; ++pair) {
      const auto even = load_shared<Quad>(quad_at(lane, {step.row + 2 * pair, step.column}));
      const auto odd = load_shared<Quad>(quad_at(lane, {step.row + 2 * pair + 1, step.column}));
      PYHIP_UNROLL
      for (i32 i = 0; i < 4; ++i) {
        if constexpr (is_same<T, Stored>) {
          cells[i][pair] = interleaved(even[i / 2], odd[i / 2], i % 2);
        } else {
          const Quad two = widened_four<T>(
              permute_bytes(even[i / 2], odd[i / 2], i % 2 == 0 ? 0x05010400 : 0x07030602));
          cells[2 * i][pair] = two[0];
          cells[2 * i + 1][pair] = two[1];
        }
      }
    }
    return cells;
  }

  // For copies, which fill a panel's slots in order.
  PYHIP_DEVICE Chunk* slot(i32 panel, u32 number) const {
    return chunks_ + panel * panel_chunks + number;
  }
  static PYHIP_DEVICE Place place_of(u32 slot) {
    const u32 row = line_of(slot / panel_cells);
    return {row, slot % panel_cells ^ swizzle(row)};
  }

 private:
  static PYHIP_DEVICE u32 slot_of(Place place) {
    return place.column / panel_cells * panel_chunks + line_of(place.row) * panel_cells +
           (place.column % panel_cells ^ swizzle(place.row));
  }

  // Neighbouring groups of lanes read rows 8 apart, which 64 banks serve at once only if one lies
  // on an odd line. This is its own inverse.
  static PYHIP_DEVICE u32 line_of(u32 row) { return row ^ (row >> 3 & 1); }

  // With r0 to r4 the bits of the row, its bits are r0^r3, r1 and r0^r2^r3^r4.
  static PYHIP_DEVICE u32 swizzle(u32 row) {
    return row % 8 ^ (line_of(row) & 1) << 2 ^ (row >> 3 & 1) ^ (row >> 2 & 4);
  }

  Chunk* chunks_;
};

}  // namespace pyhip_aot::device::attention
