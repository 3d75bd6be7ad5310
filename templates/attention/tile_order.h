// The order in which a grid of any size takes tiles of queries, with no counter to share.
//
// A column is the `height` tiles that read the same keys, of which under a causal mask the last
// takes longest. Blocks go through the columns together, so that the keys stay in L2, and each
// takes a long tile with a short one. The last columns, enough for two rounds, are dealt singly and
// longest first, to even out the finish. Every other round runs backwards through the blocks.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::attention {

class QueryTileOrder {
 public:
  // Unless `is_sloped`, all the tiles take equally long.
  PYHIP_DEVICE QueryTileOrder(u32 columns, u32 height, u32 blocks, bool is_sloped)
      : height_(height),
        blocks_(blocks),
        turns_a_column_(is_sloped ? cdiv(height, 2U) : height),
        last_columns_(min(columns, cdiv(2 * blocks, height))),
        first_columns_(columns - last_columns_) {}

  // Calls visit(column, tile) for each of this block's.
  template <class Visit>
  PYHIP_DEVICE void for_each(const Visit& visit) const {
    const u32 first_turns = first_columns_ * turns_a_column_;
    const auto block = static_cast<u32>(block_x());
    PYHIP_NO_UNROLL
    for (u32 step = 0;; ++step) {
      const u32 round = step / 2;
      const u32 turn = round * blocks_ + (round % 2 == 0 ? block : blocks_ - 1 - block);
      const bool is_late = turn >= first_turns;
      const u32 late_turn = turn - first_turns;
      const u32 rank = is_late ? late_turn / last_columns_ : turn % turns_a_column_;
      if (rank >= height_) return;
      // Of an odd height, the longest tile has no partner.
      const bool has_partner = !is_late && turns_a_column_ < height_ && rank >= height_ % 2;
      if (step % 2 == 1 && !has_partner) continue;
      visit(is_late ? first_columns_ + late_turn % last_columns_ : turn / turns_a_column_,
            step % 2 == 0 ? height_ - 1 - rank : rank - height_ % 2);
    }
  }

 private:
  u32 height_;
  u32 blocks_;
  u32 turns_a_column_;
  u32 last_columns_;
  u32 first_columns_;
};

}  // namespace pyhip_aot::device::attention
