// Stores pieces of c: as they are, or with every option of a GEMM.
#pragma once

#include "common/tma/finish.h"
#include "common/tma/swapped_epilogue.h"

namespace pyhip_aot::device::hopper {

// One lane's view of c from a block's corner on. It may have any alignment and stride.
template <class T>
class SwappedOutput {
 public:
  PYHIP_DEVICE SwappedOutput(T* c, i64 stride, i32 m, i32 n, Corner corner)
      : stride_(stride), in_fours_(stride % 4 == 0 && n % 4 == 0 && bit_cast<u64>(c) % 8 == 0) {
    const i32 row = corner.row + Own::row();
    const i32 column = corner.column + Own::column();
    start_ = c + row * stride + column;
    rows_ = m - row;
    columns_ = n - column;
  }

  // For a whole warp. The shuffles come before any branch, so that their latencies overlap.
  template <i32 count>
  PYHIP_DEVICE void store(const Piece (&pieces)[count]) const {
    Four values[count];
    PYHIP_UNROLL
    for (i32 i = 0; i < count; ++i) values[i] = arrange(pieces[i].sums);
    if (in_fours_) {
      PYHIP_UNROLL
      for (i32 i = 0; i < count; ++i) {
        if (room(pieces[i]) > 0) store_global(address(pieces[i]), values[i]);
      }
    } else {
      PYHIP_UNROLL
      for (i32 i = 0; i < count; ++i) store_singly(values[i], address(pieces[i]), room(pieces[i]));
    }
  }

 private:
  using Four = Vector<u32, 2>;
  static_assert(sizeof(Four) == 4 * sizeof(T));

  // After the transposes a lane has two columns in each half of the piece. Neighbours trade a half,
  // so that each has four columns and a row fills a whole sector.
  using Own = Share<one_matrix().repeated(2).traded(1, 2)>;
  static PYHIP_DEVICE Four arrange(const Vector<f32, 4>& sums) {
    u32 low = transpose_matrix(pack_pair<T>(sums[0], sums[1]));
    u32 high = transpose_matrix(pack_pair<T>(sums[2], sums[3]));
    trade<1>(low, high);
    return {low, high};
  }

  static PYHIP_DEVICE void store_singly(const Four& values, T* to, i32 count) {
    PYHIP_UNROLL
    for (i32 i = 0; i < 4; ++i) {
      if (i < count) store_global(to + i, T{static_cast<u16>(values[i / 2] >> i % 2 * 16)});
    }
  }

  PYHIP_DEVICE T* address(const Piece& piece) const {
    return start_ + piece.row * stride_ + piece.column;
  }

  // Columns of c from that address on.
  PYHIP_DEVICE i32 room(const Piece& piece) const {
    return piece.exists && piece.row < rows_ ? columns_ - piece.column : 0;
  }

  T* start_;
  i64 stride_;
  bool in_fours_;
  i32 rows_;
  i32 columns_;
};

// Eight lanes fill a sector as the sums lie, so f32 needs no transposing.
template <>
class SwappedOutput<f32> {
  using Own = Piece::Own;

 public:
  PYHIP_DEVICE SwappedOutput(f32* c, i64 stride, i32 m, i32 n, Corner corner) : stride_(stride) {
    const i32 row = corner.row + Own::row();
    const i32 column = corner.column + Own::column();
    start_ = c + row * stride + column;
    rows_ = m - row;
    columns_ = n - column;
  }

  template <i32 count>
  PYHIP_DEVICE void store(const Piece (&pieces)[count]) const {
    PYHIP_UNROLL
    for (const Piece& piece : pieces) {
      PYHIP_UNROLL
      for (i32 i = 0; i < Own::values; ++i) {
        const i32 row = piece.row + Own::down(Own::row_of(i));
        const i32 column = piece.column + Own::right(Own::column_of(i));
        if (piece.exists && row < rows_ && column < columns_)
          store_global(start_ + row * stride_ + column, piece.sums[i]);
      }
    }
  }

 private:
  f32* start_;
  i64 stride_;
  i32 rows_;
  i32 columns_;
};

// The lane's sums of a piece, with their columns' terms.
template <i32 columns>
PYHIP_DEVICE Run with_terms(const Piece& piece, const SharedTerms<columns>& shared) {
  using Own = Piece::Own;
  const i32 first = (piece.exists ? piece.column : 0) + Own::column();
  const Term terms[Own::columns] = {load_shared<Term>(&shared.terms[first]),
                                    load_shared<Term>(&shared.terms[first + Own::right(1)])};
  Run run{};
  PYHIP_UNROLL
  for (i32 i = 0; i < Own::values; ++i) run[i] = terms[Own::column_of(i)](piece.sums[i]);
  return run;
}

// For all the consumers, before their main loop: the terms then arrive with the first stage.
template <i32 block_n>
class FinishingOutput {
 public:
  using Terms = ColumnTerms<block_n, 2 * block_n>;
  using Shared = typename Terms::Shared;

  PYHIP_DEVICE FinishingOutput(const Finish& finish, Corner corner, Shared& shared)
      : c_(finish.c), corner_(corner), shared_(shared) {
    Terms([&](i32 i) { return finish.term(corner.column + i); }).share(shared, finish.c.bias_dtype);
  }

  template <i32 count>
  PYHIP_DEVICE void store(const Piece (&pieces)[count]) const {
    f32 values[4 * count];
    PYHIP_UNROLL
    for (i32 i = 0; i < count; ++i) {
      const Run run = with_terms(pieces[i], shared_);
      PYHIP_UNROLL
      for (i32 j = 0; j < 4; ++j) values[4 * i + j] = run[j];
    }
    activate_in_turns(c_.activation, values);

    Piece finished[count];
    PYHIP_UNROLL
    for (i32 i = 0; i < count; ++i) {
      finished[i] = pieces[i];
      PYHIP_UNROLL
      for (i32 j = 0; j < 4; ++j) finished[i].sums[j] = values[4 * i + j];
    }
    with_real_type(c_.dtype, [&]<class T>(T) {
      SwappedOutput<T>(static_cast<T*>(c_.data), c_.stride, c_.rows, c_.columns, corner_)
          .store(finished);
    });
  }

 private:
  Output c_;
  Corner corner_;
  const Shared& shared_;
};

// Multiplies each row of the tile by scale_of(row) on its way to another output.
template <class Output, class ScaleOf>
struct RowScaledOutput {
  Output rest;
  ScaleOf scale_of;

  template <i32 count>
  PYHIP_DEVICE void store(const Piece (&pieces)[count]) const {
    using Own = Piece::Own;
    Piece scaled[count];
    PYHIP_UNROLL
    for (i32 i = 0; i < count; ++i) {
      scaled[i] = pieces[i];
      PYHIP_UNROLL
      for (i32 j = 0; j < Own::values; ++j)
        scaled[i].sums[j] *= scale_of(pieces[i].row + Own::row(Own::row_of(j)));
    }
    rest.store(scaled);
  }
};

template <bool scales_rows, class Output, class ScaleOf>
PYHIP_DEVICE auto with_row_scales(const Output& output, const ScaleOf& scale_of) {
  if constexpr (scales_rows) {
    return RowScaledOutput<Output, ScaleOf>{output, scale_of};
  } else {
    return output;
  }
}

// Of a GEMM's tile, by the policy of operands.h.
template <class Operands, class Arguments, i32 block_n>
PYHIP_DEVICE auto swapped_output(const Arguments& p, TileOfC tile, SharedTerms<block_n>& terms) {
  const Corner corner{tile.row, tile.column};
  wait_for_previous_kernel();
  const Finish finish = Operands::finish(p, tile.member);
  return with_row_scales<Operands::scales_rows>(
      FinishingOutput<block_n>(finish, corner, terms),
      [=](i32 row) { return finish.row_scale(corner.row + row); });
}

}  // namespace pyhip_aot::device::hopper
