// The consumers' main loop for 4-bit weights, in any of packed_formats.h: each lane decodes its
// codes in registers, as wgmma's 64-row operand, against activations in shared memory.
#pragma once

#include "common/hopper/packed_formats.h"
#include "common/tma/pipeline.h"
#include "common/tma/scheduler.h"
#include "common/tma/swizzled_tile.h"
#include "prelude/atoms.h"

namespace pyhip_aot::device::hopper {

// Shuffled codes lie as they do in memory, and plain ones under TMA's swizzle.
template <class T, i32 block_m, i32 block_n, i32 block_k, bool is_shuffled = false>
struct PackedStage {
  static constexpr i32 depth = block_k, row_bytes = block_k / 2;
  SwizzledTile<T, block_m, block_k> activations;
  u8 codes[block_n * row_bytes];

  static PYHIP_DEVICE u32 start_of(i32 row) {
    return is_shuffled ? row_offset<u8>(StoredOrder::shuffled_weights, row, row_bytes)
                       : swizzled_offset<row_bytes>(row, 0);
  }

  // 32 codes of a lane's upper and lower rows, whose swizzles agree. A row's four lanes all read
  // them.
  PYHIP_DEVICE Vector<Chunk, 2> codes_at(u32 start, i32 chunk) const {
    constexpr i32 cell_bytes = shuffled_weight_tile<chunk_bytes>.values;
    const u8* upper =
        codes + (is_shuffled ? start + chunk * cell_bytes : start ^ chunk * chunk_bytes);
    return {
        load_shared<Chunk>(upper),
        load_shared<Chunk>(upper + OwnOperand::down(1) * (is_shuffled ? chunk_bytes : row_bytes))};
  }
};

template <class Format>
struct SharedBatch {
  struct Line {
    typename Format::Term terms[wave_size];
    Chunk moves_banks;
  } lines[warp_rows / 2];
};

// The terms of a warp's 16 rows for a batch of spans. Their rows are seldom aligned well enough for
// TMA, so the warp reads them itself, a span in each lane.
template <class Format, bool has_registers>
class TermBatch {
  using Term = typename Format::Term;
  static constexpr i32 row_pairs = warp_rows / 2;
  static constexpr i32 ends = 2;
  using OwnEnd = Share<in_reading_order(warp_rows, ends)>;  // of a row's batch

 public:
  static constexpr i32 spans = wave_size;
  static constexpr i32 together = row_pairs * sizeof(u32) / sizeof(typename Format::Fetched);
  static constexpr bool looks_ahead = has_registers && together == row_pairs;

  using Shared = SharedBatch<Format>;

  // row_of(i) is the row of `source` for the warp's i-th. They lie within 2^31 elements after the
  // first.
  template <class RowOf>
  PYHIP_DEVICE TermBatch(Shared& shared, const typename Format::Source& source, const RowOf& row_of)
      : shared_(shared),
        source_(Format::after(source, Format::row_offset(source, row_of(0)))),
        row_(Format::row_offset(source, row_of(OwnEnd::row())) -
             Format::row_offset(source, row_of(0))) {}

  // Asks L2 for both ends of a batch.
  PYHIP_DEVICE void prefetch(i32 first) const {
    Format::prefetch(Format::at_span(source_, first + OwnEnd::column() * (spans - 1)), row_);
  }

  // Must come before the first load(). Later batches are fetched one ahead, where registers allow.
  PYHIP_DEVICE void start(i32 first) {
    if constexpr (looks_ahead) fetch(first);
  }

  PYHIP_DEVICE void load(i32 first) {
    sync_warp();
    PYHIP_UNROLL
    for (i32 part = 0; part < row_pairs; part += together) {
      if constexpr (!looks_ahead) fetch(first, part);
      PYHIP_UNROLL
      for (i32 i = 0; i < together; ++i)
        store_shared(&shared_.lines[part + i].terms[lane_id()],
                     Format::term(source_, fetched_[i][0], fetched_[i][1]));
    }
    sync_warp();
  }

  PYHIP_DEVICE void expect(i32 next) { looks_ahead ? fetch(next) : prefetch(next); }

  template <i32 count>
  PYHIP_DEVICE Vector<Term, count> own(i32 first) const {
    return load_shared<Vector<Term, count>>(&shared_.lines[OwnOperand::row()].terms[first]);
  }

 private:
  // Past the end of k the activations are zeros, so the last span's terms will do.
  PYHIP_DEVICE void fetch(i32 first, i32 first_pair = 0) {
    const auto own = Format::at_span(source_, first + lane_id());
    PYHIP_UNROLL
    for (i32 i = 0; i < 2 * together; ++i)
      fetched_[i / 2][i % 2] =
          Format::fetch(own, shuffle(row_, ends * (first_pair + i / 2 + i % 2 * row_pairs)));
  }

  Shared& shared_;
  typename Format::Source source_;
  u32 row_;
  typename Format::Fetched fetched_[together][2] = {};
};

// Multiplies a warp's 32 decoded columns by the activations. Unless `adds`, it overwrites the sums.
struct OnWgmma {
  template <class T, i32 in_flight = 1, class Tile, i32 width>
  static PYHIP_DEVICE void multiply(Accumulator<width>& sums, RegisterOperand (&slices)[2],
                                    const Tile& activations, i32 chunk, bool adds) {
    wgmma_begin();
    wgmma<T>(sums, slices[0], activations.operand(0, 2 * chunk), adds);
    wgmma<T>(sums, slices[1], activations.operand(0, 2 * chunk + 1), true);
    wgmma_commit();
    wgmma_wait<in_flight>();
  }

  template <class Registers>
  static PYHIP_DEVICE void hold(Registers& registers) {
    pin(registers);
  }

  template <i32 width>
  static PYHIP_DEVICE void finish(Accumulator<width>& sums) {
    wgmma_wait<0>();
    pin(sums);
  }
};

// For eight rows of activations mma.sync is the quicker, and it has the same fragments.
struct OnWarps {
  template <class T, class Tile, i32 width>
  static PYHIP_DEVICE void multiply(Accumulator<width>& sums, RegisterOperand (&slices)[2],
                                    const Tile& activations, i32 chunk, bool adds) {
    using Address = MatrixAddress<8>;
    if (!adds) sums = {};
    const Chunk rows =
        load_matrices(activations.chunk_at(Address::row(), 4 * chunk + Address::column()));
    PYHIP_UNROLL
    for (i32 i = 0; i < 2; ++i)
      m16n8k16<T>(sums.sums[0], sums.sums[1], sums.sums[2], sums.sums[3], slices[i], rows[2 * i],
                  rows[2 * i + 1]);
  }

  template <class Registers>
  static PYHIP_DEVICE void hold(Registers& /*registers*/) {}

  template <i32 width>
  static PYHIP_DEVICE void finish(Accumulator<width>& /*sums*/) {}
};

template <class Format, i32 width>
class PackedLoop {
  using Term = typename Format::Term;
  using Unit = Either<width == 8, OnWarps, OnWgmma>;
  // Narrow tiles run four warpgroups to an SM, and the wider of those have no registers to spare.
  using Batch = TermBatch<Format, (width <= 16 || width > 64)>;
  static constexpr bool reads_ahead = width != 64;

 public:
  template <class RowOf>
  PYHIP_DEVICE PackedLoop(SharedBatch<Format>& shared, const typename Format::Source& terms,
                          const RowOf& row_of)
      : batch_(shared, terms, row_of) {}

  // Each is for the first span of the product. Only prefetch() may come before the previous kernel
  // ends.
  PYHIP_DEVICE void prefetch(i32 span) const { batch_.prefetch(span); }
  PYHIP_DEVICE void start(i32 span) { batch_.start(span); }

  // For a warpgroup: the product over `steps`, if there are any.
  template <class Stage, i32 stages>
  PYHIP_DEVICE Accumulator<width> multiply(Pipeline<Stage, stages>& ring,
                                           typename Pipeline<Stage, stages>::Cursor& at,
                                           Steps steps, i32 warp) {
    constexpr i32 step_spans = Stage::depth / Format::span;
    constexpr i32 batch_steps = Batch::spans / step_spans;
    const u32 start = in_register(0) + Stage::start_of(warp_rows * warp + OwnOperand::row());
    auto previous = at;
    Unit::hold(products_);
    PYHIP_NO_UNROLL
    for (i32 first = steps.first; first < steps.end; first += batch_steps) {
      if constexpr (!Batch::looks_ahead) Unit::finish(products_);  // which frees its operands
      batch_.load(first * step_spans);
      const i32 end = min(steps.end, first + batch_steps);
      batch_.expect(min(end, steps.end - 1) * step_spans);
      PYHIP_NO_UNROLL
      for (i32 step = first; step < end; ++step, previous = at, at.advance()) {
        add_stage(ring.wait_until_filled(at), (step - first) * step_spans, start,
                  [&] { ring.release(previous, step > steps.first); });
      }
    }
    Unit::finish(products_);
    ring.release(previous, steps.end > steps.first);
    if constexpr (!Format::scales_sums) return products_;
    add_scaled();
    return total_;
  }

 private:
  // Calls `release` once the product of the stage before is done.
  template <class Stage, class Release>
  PYHIP_DEVICE void add_stage(const Stage& stage, i32 first_span, u32 start,
                              const Release& release) {
    constexpr i32 chunks = Stage::depth / 32, slice_depth = 16;
    constexpr i32 together = min<i32>(Stage::depth / Format::span, chunk_bytes / sizeof(Term));
    auto next = stage.codes_at(start, 0);
    Vector<Term, together> terms{};
    PYHIP_UNROLL
    for (i32 chunk = 0; chunk < chunks; ++chunk) {
      const auto codes = reads_ahead || chunk == 0 ? next : stage.codes_at(start, chunk);
      const i32 span = 32 * chunk / Format::span;
      const bool starts_span = 32 * chunk % Format::span == 0;
      if (starts_span && span % together == 0)
        terms = batch_.template own<together>(first_span + span);
      if (reads_ahead && chunk + 1 < chunks) next = stage.codes_at(start, chunk + 1);

      RegisterOperand slices[2];
      PYHIP_UNROLL
      for (i32 i = 0; i < 2; ++i) {
        const Term& term = terms[(span + i * slice_depth / Format::span) % together];
        const Pairs upper = format_.pairs(codes[0][2 * i], codes[0][2 * i + 1], term, 0);
        const Pairs lower = format_.pairs(codes[1][2 * i], codes[1][2 * i + 1], term, 1);
        slices[i] = {upper[0], lower[0], upper[1], lower[1]};
        Unit::hold(slices[i]);
      }
      // The last span's products have had the time of this decoding to finish.
      const bool starts_anew = Format::scales_sums && starts_span;
      if (starts_anew) {
        Unit::finish(products_);
        add_scaled();
        pending_ = terms[span % together];
      }
      Unit::template multiply<typename Format::Value>(products_, slices, stage.activations, chunk,
                                                      !starts_anew);
      if (chunk == 0) release();
    }
  }

  PYHIP_DEVICE void add_scaled() {
    if constexpr (Format::scales_sums) {
      using Own = typename Accumulator<width>::Own;
      PYHIP_UNROLL
      for (i32 i = 0; i < Own::values; ++i)
        total_.sums[i] += products_.sums[i] * Format::scale(pending_, Own::row_of(i));
      Unit::hold(total_);
    }
  }

  Batch batch_;
  Format format_;
  Accumulator<width> products_{};
  Accumulator<width> total_{};  // where the format scales sums
  Term pending_{};
};

}  // namespace pyhip_aot::device::hopper
