// Hands an output the sums of accumulators that hold c transposed, as they do when the weights are
// the left operand. The unit is a piece: a warp's 16 columns of c by 8 rows.
#pragma once

#include "common/tma/scheduler.h"
#include "prelude/math.h"
#include "prelude/tma.h"

namespace pyhip_aot::device::hopper {

struct Piece {
  using Own = Share<sums_fragment(8).transposed()>;

  Vector<f32, 4> sums = {};
  i32 row = 0;  // in the block's tile of c
  i32 column = 0;
  bool exists = true;
};

template <class Sum>
PYHIP_DEVICE Run as_real(const Vector<Sum, 4>& sums) {
  return {{static_cast<f32>(sums[0]), static_cast<f32>(sums[1]), static_cast<f32>(sums[2]),
           static_cast<f32>(sums[3])}};
}

// For a block that has all of K.
template <i32 width, class Sum, class Output>
PYHIP_DEVICE void store_own(const Accumulator<width, Sum>& accumulator, const Output& output,
                            i32 warp) {
  // The widest tiles go in parts, since an output keeps copies of its pieces.
  constexpr i32 together = width > 128 && width % 32 == 0 ? 4 : width / 8;
  PYHIP_UNROLL
  for (i32 first = 0; first < width / 8; first += together) {
    Piece pieces[together];
    PYHIP_UNROLL
    for (i32 j = 0; j < together; ++j)
      pieces[j] = {as_real(accumulator.piece(first + j)), 8 * (first + j), warp_rows * warp};
    output.store(pieces);
  }
}

// The epilogue of a cluster that splits K. One thread calls init(), and all call start() after a
// block barrier. The first `warps` warps end with store(), and the others with skip().
//
// Each block owns a run of pieces. All send it their partial sums, which it adds in rank order.
// Nothing is read remotely, so a block may leave as soon as it has stored its own.
template <i32 width, i32 warps, i32 split_k>
class SwappedEpilogue {
 public:
  PYHIP_DEVICE void init() { received_.init(1); }

  PYHIP_DEVICE void start() {
    if (thread_id() == 0 && splits() > 1)
      received_.arrive_expecting(owned() * splits() * i32{sizeof(inbox_[0])});
    cluster_arrive();
  }

  static PYHIP_DEVICE void skip() { cluster_wait(); }

  template <class Sum, class Output>
  PYHIP_DEVICE void store(const Accumulator<width, Sum>& accumulator, const Output& output,
                          i32 warp) {
    cluster_wait();  // the peers have started and set up their barriers
    if (splits() == 1) return store_own(accumulator, output, warp);
    const i32 first = warp * warp_pieces;
    i32 owner = quotient(first, run());
    i32 slot = first - owner * run();
    PYHIP_UNROLL
    for (i32 j = 0; j < warp_pieces; ++j) {
      send_to_peer(peer_address(&inbox_[cluster_rank() * run() + slot][lane_id()], owner),
                   bit_cast<Run>(accumulator.piece(j)), peer_address(&received_, owner));
      owner += slot + 1 == run() ? 1 : 0;
      slot = slot + 1 == run() ? 0 : slot + 1;
    }
    received_.wait_for_peers(0);
    PYHIP_NO_UNROLL
    for (i32 done = 0; done < run(); done += together * warps) store_some<Sum>(done + warp, output);
  }

 private:
  static constexpr i32 warp_pieces = width / 8;
  static constexpr i32 pieces = warps * warp_pieces;
  static constexpr bool is_fixed = split_k != any_split;
  static constexpr i32 most_splits = is_fixed ? split_k : 8;
  static constexpr i32 together = cdiv(cdiv(pieces, is_fixed ? split_k : 4), warps);

  static PYHIP_DEVICE i32 splits() { return blocks_that_split<split_k>(); }
  static PYHIP_DEVICE i32 run() { return quotient(pieces + splits() - 1, splits()); }

  // A division by a variable would be a good part of a short kernel's tail.
  static PYHIP_DEVICE i32 quotient(i32 small, i32 divisor) {
    if constexpr (is_fixed) return small / divisor;
    return static_cast<i32>((static_cast<f32>(small) + 0.5F) *
                            reciprocal(static_cast<f32>(divisor)));
  }

  static PYHIP_DEVICE i32 owned() { return max(0, min(run(), pieces - cluster_rank() * run())); }

  template <class Sum, class Output>
  PYHIP_DEVICE void store_some(i32 first_slot, const Output& output) const {
    Piece totals[together];
    PYHIP_UNROLL
    for (i32 i = 0; i < together; ++i) {
      const i32 slot = first_slot + i * warps;
      const i32 piece = cluster_rank() * run() + slot;
      const bool exists = slot < owned();
      totals[i] = {exists ? as_real(add_up<Sum>(slot)) : Run{}, piece % warp_pieces * 8,
                   piece / warp_pieces * warp_rows, exists};
    }
    output.store(totals);
  }

  template <class Sum>
  PYHIP_DEVICE Vector<Sum, 4> add_up(i32 slot) const {
    auto total = load_shared<Vector<Sum, 4>>(&inbox_[slot][lane_id()]);
    PYHIP_UNROLL
    for (i32 rank = 1; rank < most_splits; ++rank) {
      if (rank >= splits()) continue;
      const auto partial = load_shared<Vector<Sum, 4>>(&inbox_[rank * run() + slot][lane_id()]);
      PYHIP_UNROLL
      for (i32 i = 0; i < 4; ++i) total[i] += partial[i];
    }
    return total;
  }

  Run inbox_[is_fixed ? cdiv(pieces, most_splits) * most_splits : pieces + most_splits - 1]
            [wave_size];
  MBarrier received_;
};

template <i32 width, i32 warps>
class SwappedEpilogue<width, warps, 1> {
 public:
  PYHIP_DEVICE void init() {}
  PYHIP_DEVICE void start() {}
  static PYHIP_DEVICE void skip() {}

  template <class Sum, class Output>
  PYHIP_DEVICE void store(const Accumulator<width, Sum>& accumulator, const Output& output,
                          i32 warp) {
    store_own(accumulator, output, warp);
  }
};

}  // namespace pyhip_aot::device::hopper
