// Both ends of flash attention on wgmma: one thread loads, and a warpgroup for each 64 queries
// multiplies. Tiles of keys go backwards from the end of their range, so only the last can overhang
// it, and only at the front, where TMA gives zeros for negative rows.
#pragma once

#include "attention/hopper_softmax.h"
#include "common/hopper/swizzled_tile.h"
#include "common/tma/pipeline.h"

namespace pyhip_aot::device::attention {

template <class Config>
class WarpgroupLoop {
  using T = Element<Config::dtype>;
  static constexpr i32 block_n = Config::block_n, depth = hopper::wgmma_depth<T>;
  using QueryTile = hopper::SwizzledTile<T, hopper::wgmma_rows, Config::block_d>;
  using KeyTile = hopper::SwizzledTile<T, block_n, Config::block_d>;
  using ValueTile = hopper::SwizzledTile<T, block_n, Config::block_dv>;
  using Scores = hopper::Accumulator<block_n>;
  using Weights = hopper::RegisterOperand[block_n / depth];

 public:
  static constexpr i32 warpgroups = Config::block_m / hopper::wgmma_rows;
  static constexpr i32 warps = warpgroups * hopper::warpgroup_warps;
  using Sums = hopper::Accumulator<Config::block_dv>;

  // Each stage of `queries` belongs to one warpgroup.
  struct Rings {
    hopper::Pipeline<QueryTile, warpgroups * Config::query_stages> queries;
    hopper::Pipeline<KeyTile, Config::stages> keys;
    [[no_unique_address]] hopper::Pipeline<ValueTile, Config::stages> values;

    PYHIP_DEVICE void init() {
      queries.init(1, hopper::warpgroup_warps);
      keys.init(1, warps);
      values.init(1, warps);
    }
  };

  using ValueCursor = typename decltype(Rings::values)::Cursor;
  struct Cursors {
    typename decltype(Rings::queries)::Cursor queries;
    typename decltype(Rings::keys)::Cursor keys;
    ValueCursor values;
  };

  // The tensor maps' axes are (channel, head, token, batch) for q, and for k and v (channel, key,
  // first key, head, batch), where both kinds of key have the rows' stride. So a key's coordinate
  // counts from the start of the range, and those before it are negative.
  class Producer {
   public:
    PYHIP_DEVICE Producer(Rings& rings, const typename Config::Arguments& p)
        : rings_(rings), p_(p) {}

    // `keys.row` is the length of the range, which is not empty.
    PYHIP_DEVICE void load(hopper::DeepCorner<2> queries, i32 warpgroup_tokens,
                           hopper::DeepCorner<3> keys) {
      keys.row -= block_n;
      fill(rings_.keys, at_.keys, p_.k, keys);
      PYHIP_NO_UNROLL
      for (i32 i = 0; i < warpgroups; ++i, queries.outer[0] += warpgroup_tokens) {
        fill(rings_.queries, at_.queries, p_.q, queries);
      }
      PYHIP_NO_UNROLL
      for (hopper::DeepCorner<3> values = keys; values.row > -block_n; values.row -= block_n) {
        keys.row = values.row - block_n;
        if (keys.row > -block_n) fill(rings_.keys, at_.keys, p_.k, keys);
        fill(rings_.values, at_.values, p_.v, values);
      }
    }

   private:
    template <class Ring, class Corner>
    static PYHIP_DEVICE void fill(Ring& ring, typename Ring::Cursor& at, const TensorMap& map,
                                  Corner corner) {
      auto& tile = ring.wait_until_free(at);
      ring.filled(at).arrive_expecting(sizeof(tile));
      tile.load(map, corner, ring.filled(at));
      at.advance();
    }

    Rings& rings_;
    const typename Config::Arguments& p_;
    Cursors at_;
  };

  class Consumer {
   public:
    PYHIP_DEVICE Consumer(Rings& rings, i32 warpgroup) : rings_(rings), warpgroup_(warpgroup) {
      at_.queries.advance(warpgroup);
      if (warpgroup == warpgroups - 1) pass_turn();
    }

    PYHIP_DEVICE void finish() {
      if (warpgroup_ == 0) take_turn();
    }

    // Adds to `sums`, over a range that is not empty. A step starts q * k^T for one tile and p * v
    // for the one before, and then works on the softmax while the next warpgroup's products run.
    template <class Mask>
    PYHIP_DEVICE void attend(const Mask& mask, KeyRange range, WarpgroupSoftmax& softmax,
                             Sums& sums) {
      const QueryTile& queries = rings_.queries.wait_until_filled(at_.queries);
      Scores scores;  // NOLINT(*-member-init): the first product overwrites them
      Weights weights;
      i32 key = range.end - block_n;
      start_scores(scores, queries, rings_.keys.wait_until_filled(at_.keys));
      end_scores<0>(scores, key <= range.first);
      softmax.weigh(scores, mask, key);
      const ValueTile* values = &rings_.values.wait_until_filled(at_.values);
      round(weights, scores);

      PYHIP_NO_UNROLL
      while (key > range.first) {
        key -= block_n;
        const KeyTile& keys = rings_.keys.wait_until_filled(at_.keys);
        const ValueCursor used = at_.values;
        at_.values.advance();
        take_turn();
        if constexpr (Config::overlaps != 0) {
          start_scores(scores, queries, keys);
          start_sums(sums, weights, *values);
        } else {
          start_sums(sums, weights, *values);
          end_sums(sums, used);
          start_scores(scores, queries, keys);
        }
        pass_turn();
        end_scores<Config::overlaps>(scores, key <= range.first);
        softmax.weigh(scores, mask, key);
        // Without this wait's loop between them, ptxas moves end_sums() above the exponentials.
        hopper::pin(scores);
        values = &rings_.values.wait_until_filled(at_.values);
        if constexpr (Config::overlaps != 0) end_sums(sums, used);
        round(weights, scores);
        softmax.rescale(sums);
      }
      start_sums(sums, weights, *values);
      end_sums(sums, at_.values);
      at_.values.advance();
    }

   private:
    static PYHIP_DEVICE void start_scores(Scores& scores, const QueryTile& queries,
                                          const KeyTile& keys) {
      hopper::wgmma_begin();
      PYHIP_UNROLL
      for (i32 slice = 0; slice < KeyTile::k_slices; ++slice) {
        hopper::wgmma<T>(scores, queries.operand(0, slice), keys.operand(0, slice), slice > 0);
      }
      hopper::wgmma_commit();
    }

    template <i32 later_batches>
    PYHIP_DEVICE void end_scores(Scores& scores, bool is_last) {
      hopper::wgmma_wait<later_batches>();
      hopper::pin(scores);
      rings_.keys.release(at_.keys);
      at_.keys.advance();
      if (is_last) {
        rings_.queries.release(at_.queries);
        at_.queries.advance(warpgroups);
      }
    }

    // Sixteen columns of an accumulator lie as an operand does.
    static PYHIP_DEVICE void round(Weights& weights, const Scores& scores) {
      PYHIP_UNROLL
      for (i32 i = 0; i < block_n / depth; ++i) weights[i] = to_chunk<T>(&scores.sums[8 * i]);
    }

    static PYHIP_DEVICE void start_sums(Sums& sums, Weights& weights, const ValueTile& values) {
      PYHIP_UNROLL
      for (hopper::RegisterOperand& operand : weights) hopper::pin(operand);
      hopper::pin(sums);
      hopper::wgmma_begin();
      PYHIP_UNROLL
      for (i32 slice = 0; slice < block_n / depth; ++slice) {
        hopper::wgmma<T>(sums, weights[slice], values.transposed_operand(0, slice), true);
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
