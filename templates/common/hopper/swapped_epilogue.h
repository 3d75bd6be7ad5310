// Hands an output the sums of accumulators that hold c transposed, as they do when the weights are
// wgmma's 64-row operand. The unit is a piece: a warp's 16 columns of c by 8 rows.
#pragma once

#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

struct Piece {
  using Own = Share<sums_fragment(8).transposed()>;

  Vector<f32, 4> sums = {};
  i32 row = 0;  // in the block's tile of c
  i32 column = 0;
  bool exists = true;
};

// The epilogue of a cluster that splits K. One thread calls init(), and all call start() after a
// block barrier. The first `warps` warps end with store(), and the others with skip().
//
// Each block owns a run of pieces. All send it their f32 partial sums, which it adds in rank order.
// Nothing is read remotely, so a block may leave as soon as it has stored its own.
template <i32 width, i32 warps, i32 splits>
class SwappedEpilogue {
 public:
  PYHIP_DEVICE void init() { received_.init(1); }

  PYHIP_DEVICE void start() {
    if (thread_id() == 0) received_.arrive_expecting(owned() * splits * i32{sizeof(inbox_[0][0])});
    cluster_arrive();
  }

  static PYHIP_DEVICE void skip() { cluster_wait(); }

  template <class Output>
  PYHIP_DEVICE void store(const Accumulator<width>& accumulator, const Output& output, i32 warp) {
    cluster_wait();  // the peers have started and set up their barriers
    PYHIP_UNROLL
    for (i32 j = 0; j < warp_pieces; ++j) send(accumulator.piece(j), warp * warp_pieces + j);
    received_.wait_for_peers(0);
    Piece totals[cdiv(run, warps)];
    PYHIP_UNROLL
    for (i32 i = 0; i < cdiv(run, warps); ++i) {
      const i32 slot = i * warps + warp;
      const i32 piece = cluster_rank() * run + slot;
      const bool exists = slot < owned();
      totals[i] = {exists ? add_up(slot) : Vector<f32, 4>{}, piece % warp_pieces * 8,
                   piece / warp_pieces * warp_rows, exists};
    }
    output.store(totals);
  }

 private:
  static constexpr i32 warp_pieces = width / 8;
  static constexpr i32 pieces = warps * warp_pieces;
  static constexpr i32 run = cdiv(pieces, splits);

  static PYHIP_DEVICE i32 owned() { return max(0, min(run, pieces - cluster_rank() * run)); }

  PYHIP_DEVICE void send(const Vector<f32, 4>& partial, u32 piece) {
    const i32 owner = static_cast<i32>(piece / run);
    send_to_peer(peer_address(&inbox_[cluster_rank()][piece % run][lane_id()], owner), partial,
                 peer_address(&received_, owner));
  }

  PYHIP_DEVICE Vector<f32, 4> add_up(i32 slot) const {
    Vector<f32, 4> total = load_shared<Run>(&inbox_[0][slot][lane_id()]);
    PYHIP_UNROLL
    for (i32 rank = 1; rank < splits; ++rank) {
      const Vector<f32, 4> partial = load_shared<Run>(&inbox_[rank][slot][lane_id()]);
      PYHIP_UNROLL
      for (i32 i = 0; i < 4; ++i) total[i] += partial[i];
    }
    return total;
  }

  Vector<f32, 4> inbox_[splits][run][wave_size];
  MBarrier received_;
};

// A block that has all of K stores straight from its registers.
template <i32 width, i32 warps>
class SwappedEpilogue<width, warps, 1> {
 public:
  PYHIP_DEVICE void init() {}
  PYHIP_DEVICE void start() {}
  static PYHIP_DEVICE void skip() {}

  template <class Output>
  PYHIP_DEVICE void store(const Accumulator<width>& accumulator, const Output& output, i32 warp) {
    Piece pieces[width / 8];
    PYHIP_UNROLL
    for (i32 j = 0; j < width / 8; ++j) pieces[j] = {accumulator.piece(j), 8 * j, warp_rows * warp};
    output.store(pieces);
  }
};

}  // namespace pyhip_aot::device::hopper
