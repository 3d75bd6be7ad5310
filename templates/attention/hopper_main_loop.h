// The main loop of flash attention on wgmma, with a warpgroup for each 64 queries.
#pragma once

#include "attention/rings.h"
#include "attention/warp_softmax.h"
#include "prelude/fp8.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::attention {

template <class Config, class Tiles = TileRings<Config, hopper::wgmma_rows>>
class WarpgroupLoop {
  using T = typename Tiles::T;
  static constexpr bool is_fp8 = Tiles::is_fp8;
  static constexpr i32 block_n = Config::block_n, depth = hopper::slice_depth<T>;
  using QueryTile = typename Tiles::QueryTile;
  using KeyTile = typename Tiles::KeyTile;
  using ValueTile = typename Tiles::ValueTile;
  using Rings = typename Tiles::Rings;
  using Cursors = typename Tiles::Cursors;
  using ValueCursor = typename Tiles::ValueCursor;
  using Scores = hopper::Accumulator<block_n>;
  using Weights = hopper::RegisterOperand[block_n / depth];

 public:
  static constexpr i32 warpgroups = Tiles::warpgroups;
  static constexpr i32 warps = warpgroups * hopper::warpgroup_warps;
  using Sums = hopper::Accumulator<Config::block_dv>;

  class Consumer {
   public:
    PYHIP_DEVICE Consumer(Rings& rings, i32 warpgroup) : rings_(rings), warpgroup_(warpgroup) {
      at_.queries.advance(warpgroup);
      if (warpgroup == warpgroups - 1) pass_turn();
    }

    PYHIP_DEVICE void finish() {
      warpgroup_ = hopper::uniform_wave_id() / hopper::warpgroup_warps;  // not kept all this while
      if (warpgroup_ == 0) take_turn();
    }

    // Adds to `sums`, over a range that is not empty. A step starts q * k^T for one tile and p * v
    // for the one before, and then works on the softmax while the next warpgroup's products run.
    template <class Softmax>
    PYHIP_DEVICE void attend(KeyRange range, Softmax& softmax, Sums& sums) {
      constexpr bool overlaps = Config::overlaps != 0;
      const QueryTile& queries = rings_.queries.wait_until_filled(at_.queries);
      Scores scores;  // NOLINT(*-member-init): the first product overwrites them
      Weights weights;
      i32 key = range.end - block_n;
      start_scores(scores, queries, rings_.keys.wait_until_filled(at_.keys));
      end_scores<0>(scores, key <= range.first);
      softmax.weigh(scores, key);
      const ValueTile* values = &rings_.values.wait_until_filled(at_.values);
      round(weights, scores);

      PYHIP_NO_UNROLL
      while (key > range.first) {
        key -= block_n;
        const KeyTile& keys = rings_.keys.wait_until_filled(at_.keys);
        const ValueCursor used = at_.values;
        at_.values.advance();
        take_turn();
        if constexpr (overlaps) {
          start_scores(scores, queries, keys);
          start_sums(sums, weights, *values);
        } else {
          start_sums(sums, weights, *values);
          end_sums(sums, used);
          start_scores(scores, queries, keys);
        }
        pass_turn();
        end_scores<i32{overlaps}>(scores, key <= range.first);
        softmax.weigh(scores, key);
        // Without this wait's loop between them, ptxas moves end_sums() above the exponentials.
        hopper::pin(scores);
        values = &rings_.values.wait_until_filled(at_.values);
        if constexpr (overlaps) end_sums(sums, used);
        round(weights, scores);
        rescale(sums, softmax.factors());
      }
      start_sums(sums, weights, *values);
      end_sums(sums, at_.values);
      at_.values.advance();
    }

    // The same with registers to spare: one thing at a time, on half a tile where that can be.
    template <class Softmax>
    PYHIP_DEVICE void attend_frugally(KeyRange range, Softmax& softmax, Sums& sums) {
      constexpr i32 width = block_n % (2 * depth) == 0 ? block_n / 2 : block_n;
      const QueryTile& queries = rings_.queries.wait_until_filled(at_.queries);
      PYHIP_NO_UNROLL
      for (i32 end = range.end; end > range.first; end -= block_n) {
        PYHIP_NO_UNROLL
        for (i32 row = 0; row < block_n; row += width) {
          hopper::Accumulator<width> scores;  // NOLINT(*-member-init)
          hopper::RegisterOperand weights[width / depth];
          start_scores(scores, queries, rings_.keys.wait_until_filled(at_.keys), row);
          hopper::wgmma_wait<0>();
          hopper::pin(scores);
          softmax.weigh(scores, end - block_n + row);
          round(weights, scores);
          rescale(sums, softmax.factors());
          start_sums(sums, weights, rings_.values.wait_until_filled(at_.values), row);
          hopper::wgmma_wait<0>();
          hopper::pin(sums);
        }
        release(rings_.keys, at_.keys, 1);
        release(rings_.values, at_.values, 1);
      }
      release(rings_.queries, at_.queries, warpgroups);
    }

   private:
    template <class Ring>
    static PYHIP_DEVICE void release(Ring& ring, typename Ring::Cursor& at, i32 steps) {
      ring.release(at);
      at.advance(steps);
    }

    template <i32 width>
    static PYHIP_DEVICE void start_scores(hopper::Accumulator<width>& scores,
                                          const QueryTile& queries, const KeyTile& keys,
                                          i32 first_key = 0) {
      hopper::wgmma_begin();
      PYHIP_UNROLL
      for (i32 slice = 0; slice < Config::block_d / depth; ++slice) {
        hopper::wgmma<T>(scores, queries.operand(0, slice), keys.operand(first_key, slice),
                         slice > 0);
      }
      hopper::wgmma_commit();
    }

    template <i32 later_batches>
    PYHIP_DEVICE void end_scores(Scores& scores, bool is_last) {
      hopper::wgmma_wait<later_batches>();
      hopper::pin(scores);
      release(rings_.keys, at_.keys, 1);
      if (is_last) release(rings_.queries, at_.queries, warpgroups);
    }

    // Sixteen columns of an accumulator lie as a 16-bit operand does. For FP8 they are taken in the
    // order that they lie in, and the values have been put in that order too.
    template <i32 slices>
    static PYHIP_DEVICE void round(hopper::RegisterOperand (&weights)[slices],
                                   const hopper::Accumulator<slices * depth>& scores) {
      PYHIP_UNROLL
      for (i32 i = 0; i < slices; ++i) {
        if constexpr (is_fp8) {
          PYHIP_UNROLL
          for (i32 word = 0; word < 4; ++word) {
            const auto at = [&](i32 c) { return scores.at(word % 2, 8 * i + word / 2 * 4 + c); };
            weights[i][word] =
                Fp8Format(symbol("e4m3fn")).encode_four({{at(0), at(1), at(2), at(3)}});
          }
        } else {
          weights[i] = to_chunk<T>(&scores.sums[8 * i]);
        }
      }
    }

    template <i32 slices>
    static PYHIP_DEVICE void start_sums(Sums& sums, hopper::RegisterOperand (&weights)[slices],
                                        const ValueTile& values, i32 first_key = 0) {
      PYHIP_UNROLL
      for (hopper::RegisterOperand& operand : weights) hopper::pin(operand);
      hopper::pin(sums);
      hopper::wgmma_begin();
      PYHIP_UNROLL
      for (i32 slice = 0; slice < slices; ++slice) {
        const i32 keys = first_key / depth + slice;
        if constexpr (is_fp8) {
          hopper::wgmma<T>(sums, weights[slice], values.operand(0, keys), true);
        } else {
          hopper::wgmma<T>(sums, weights[slice], values.transposed_operand(0, keys), true);
        }
      }
      hopper::wgmma_commit();
    }

    PYHIP_DEVICE void end_sums(Sums& sums, ValueCursor used) {
      hopper::wgmma_wait<0>();
      hopper::pin(sums);
      rings_.values.release(used);
    }

    // Warpgroups start their products in turn. Each waits at a barrier of its own.
    static constexpr i32 turn_threads = 2 * hopper::warpgroup_warps * wave_size;
    PYHIP_DEVICE void take_turn() const {
      if constexpr (Config::takes_turns != 0) hopper::meet_at(1 + warpgroup_, turn_threads);
    }
    PYHIP_DEVICE void pass_turn() const {
      const i32 next = warpgroup_ == warpgroups - 1 ? 0 : warpgroup_ + 1;
      if constexpr (Config::takes_turns != 0) hopper::arrive_at(1 + next, turn_threads);
    }

    Rings& rings_;
    i32 warpgroup_;
    Cursors at_;
  };
};

}  // namespace pyhip_aot::device::attention
