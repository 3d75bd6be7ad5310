// MXFP4 as a GEMM operand: its matrix, shared tile, loaders and atom. A cell is one block of 32.
#pragma once

#include "common/fp4_formats.h"
#include "prelude/atoms.h"

namespace pyhip_aot::device::mxfp4 {

using PackedMatrix = Fp4Matrix<block_values>;

template <u32 rows, u32 width, u32 threads,
          class ScaleTile = SharedTile<u8, rows, width / block_values, threads>>
struct PackedTile {
  static constexpr u32 columns = width / block_values;
  using Codes = SharedTile<Chunk, rows, columns, threads>;
  using Scales = ScaleTile;

  Codes codes;
  Scales scales;

  PYHIP_DEVICE Block read(Place place) const { return {codes.read(place), scales.read(place)}; }
};

// Loads an operand that is already quantised.
template <i32 rows, i32 width, i32 threads, template <class, i32> class Reader>
using PackedLoader =
    CodesAndScalesLoader<PackedMatrix, PackedTile<rows, width, threads>,
                         PlainLoader<u8, rows, width / 2, threads, Reader>,
                         PlainLoader<u8, rows, width / block_values, threads, Reader, u8>>;

// Copies eight scales a row by the word, and leaves them in their stored order. k must be whole
// steps, since a word's bytes cannot be masked.
template <i32 rows, i32 threads, bool is_shuffled>
class ScaleWordLoader {
  static constexpr u32 band_rows = is_shuffled ? shuffled_scale_tile.rows : 1;
  using Words = PlainLoader<u8, rows / band_rows, 8 * band_rows, threads, AlignedReader, u32>;

 public:
  static constexpr i32 copies = Words::copies;

  struct Tile {
    typename Words::Tile words;

    PYHIP_DEVICE u8 read(Place place) const {
      const Matrix<const u8> scales{
          reinterpret_cast<const u8*>(words.slots), 8, rows, 8,
          is_shuffled ? StoredOrder::shuffled_scales : StoredOrder::strided};
      return load_shared<u8>(scales.data + scales.offset<u32>(place));
    }
  };

  PYHIP_DEVICE explicit ScaleWordLoader(const Matrix<const u8>& band)
      : words_({band.data, band.stride * band_rows, cdiv<i32>(band.rows, band_rows),
                band.columns * i32{band_rows}}) {}

  PYHIP_DEVICE void copy(Tile& tile) { words_.copy(tile.words); }
  PYHIP_DEVICE void advance() { words_.advance(); }

 private:
  Words words_;
};

// As PackedLoader, for steps of 256.
template <i32 rows, i32 threads, bool is_shuffled,
          class Scales = ScaleWordLoader<rows, threads, is_shuffled>>
using WordLoader =
    CodesAndScalesLoader<PackedMatrix, PackedTile<rows, 256, threads, typename Scales::Tile>,
                         PlainLoader<u8, rows, 128, threads, AlignedReader>, Scales>;

// Loads bf16 and quantises it on the way, four lanes to a block.
template <i32 rows, i32 width, i32 threads, template <class, i32> class Reader>
class QuantisingLoader {
 public:
  using Source = Matrix<const bf16>;
  using Tile = PackedTile<rows, width, threads>;

  PYHIP_DEVICE explicit QuantisingLoader(const Source& band) : reader_(band) {}

  PYHIP_DEVICE void fetch() {
    reader_.template read<Chunk>(fetched_, [](i32 round) {
      const Place block = block_of(round);
      return Place{block.row, 4 * block.column + quarter()};
    });
  }

  PYHIP_DEVICE void store(Tile& tile) const {
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) {
      const Place block = block_of(round);
      const Quarter part = quantise_across_lanes(fetched_[round]);
      Chunk& codes = tile.codes.slots[Tile::Codes::slot_of(block)];
      store_shared(&codes[quarter()], part.codes);
      // Only the slot's first byte is read, but writing all four needs no branch.
      u8* scales = reinterpret_cast<u8*>(&tile.scales.slots[Tile::Scales::slot_of(block)]);
      store_shared(scales + quarter(), static_cast<u8>(part.scale));
    }
  }

 private:
  static constexpr i32 rounds = cdiv<i32>(4 * rows * Tile::columns, threads);

  static PYHIP_DEVICE u32 quarter() { return static_cast<u32>(filler<threads>()) % 4; }
  static PYHIP_DEVICE Place block_of(i32 round) {
    const u32 index = static_cast<u32>(round * threads + filler<threads>()) / 4;
    return {index / Tile::columns, index % Tile::columns};
  }

  Reader<bf16, width> reader_;
  Chunk fetched_[rounds] = {};
};

#if defined(PYHIP_AOT_HAS_FP4)

template <i32 size>
struct Atom : MfmaLayout<size> {
  using Cell = Block;
  using Operand = Block;
  using typename MfmaLayout<size>::Result;

  static PYHIP_DEVICE Operand prepare(const Vector<Cell, 1>& cells) { return cells[0]; }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    mfma_scaled_fp4<size>(b.codes, b.scale, a.codes, a.scale, c);
  }
};

#else

// Decodes in registers: each quarter of a lane's blocks is one operand of the bf16 atom.
template <i32 size>
struct Atom : MatrixAtom<bf16, size> {
  using Dense = MatrixAtom<bf16, size>;
  using Cell = Block;
  using Operand = Vector<typename Dense::Operand, 4>;
  using typename Dense::Result;

  static PYHIP_DEVICE Operand prepare(const Vector<Cell, Dense::lane_cells>& cells) {
    Vector<Chunk, Dense::lane_cells> quarters[4];
    PYHIP_UNROLL
    for (i32 cell = 0; cell < Dense::lane_cells; ++cell) {
      const Decoder decode(scale_value(cells[cell].scale));
      PYHIP_UNROLL
      for (i32 i = 0; i < 4; ++i) quarters[i][cell] = decode(cells[cell].codes[i]);
    }
    return {{Dense::prepare(quarters[0]), Dense::prepare(quarters[1]), Dense::prepare(quarters[2]),
             Dense::prepare(quarters[3])}};
  }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    PYHIP_UNROLL
    for (i32 i = 0; i < 4; ++i) Dense::multiply(c, a[i], b[i]);
  }
};

#endif

}  // namespace pyhip_aot::device::mxfp4
