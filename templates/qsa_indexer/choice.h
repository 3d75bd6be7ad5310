// A block turns one token's scores into its row of indices. Scores are never negative or NaN, so
// their bits have their order: the 512th highest is found a bit at a time, by counting.
#pragma once

#include "common/team.h"
#include "qsa_indexer/requests.h"

namespace pyhip_aot::device::qsa {

template <class Config>
class Chooser {
  static constexpr i32 threads = Config::threads, waves = threads / wave_size;
  static constexpr i32 held = 16, window = threads * held;

 public:
  // Reductions take turns at the two, so that one barrier each is enough.
  struct Shared {
    i32 counts[2][waves];
  };

  PYHIP_DEVICE explicit Chooser(Shared& shared) : shared_(shared) {}

  // The token sees `blocks` blocks, and `tail` tokens after them. Scores are read only if it must
  // choose, and their row ends on a whole page.
  PYHIP_DEVICE void write_row(const f32* scores, i32 blocks, i32 tail, i32* row) {
    const i32 chosen = min(blocks, most_chosen) * block_tokens;
    const bool takes_all = blocks <= most_chosen;
    for (i32 i = (takes_all ? 0 : chosen) + thread_id(); i < row_length; i += threads) {
      store_global(row + i, i < chosen + tail ? i + blocks * block_tokens - chosen : -1);
    }
    if (takes_all) return;
    scores_ = scores;
    blocks_ = blocks;
    first_ = -1;

    i32 level = 0;           // at least 512 scores reach it
    i32 ties = most_chosen;  // 512, less those that are known to pass it
    PYHIP_NO_UNROLL
    for (i32 bit = 1 << 30; bit > 0 && ties > 0; bit /= 2) {
      const i32 reaching = count_reaching(level + bit);
      if (reaching <= most_chosen) ties = most_chosen - reaching;
      if (reaching >= most_chosen) level += reaching == most_chosen ? bit - 1 : bit;
    }
    write_chosen(level, ties, row);
  }

 private:
  // A thread holds `held` consecutive scores of a window. Those past the last are negative.
  PYHIP_DEVICE void move_to(i32 first) {
    if (first == first_) return;
    first_ = first;
    const i32 own = first + thread_id() * held;
    const f32* source = scores_ + (own < blocks_ ? own : 0);
    PYHIP_UNROLL
    for (i32 i = 0; i < held; i += 4) {
      const auto part = load_global<Vector<i32, 4>>(source + i);
      PYHIP_UNROLL
      for (i32 j = 0; j < 4; ++j) bits_[i + j] = part[j] | (blocks_ - 1 - own - i - j) >> 31;
    }
  }

  PYHIP_DEVICE i32 count_reaching(i32 level) {
    i32 count = 0;
    for (i32 first = 0; first < blocks_; first += window) {
      move_to(first);
      PYHIP_UNROLL
      for (const i32 bits : bits_) count += bits >= level ? 1 : 0;
    }
    return across_team(count, Sum{}, threads, shared_.counts[turn_ ^= 1]);
  }

  // Every block above `level`, and the first `ties` at it, in order.
  PYHIP_DEVICE void write_chosen(i32 level, i32 ties, i32* row) {
    constexpr i32 one_tie = 1 << 16;  // a word has one half for those above, and one for ties
    i32 above = 0;
    i32 tied = 0;
    for (i32 first = 0; first < blocks_; first += window) {
      move_to(first);
      i32 counts = 0;
      u32 marks = 0;
      PYHIP_UNROLL
      for (i32 i = 0; i < held; ++i) {
        const u32 kind = bits_[i] > level ? 1 : (bits_[i] == level ? one_tie : 0);
        counts += kind;
        marks |= kind << i;
        pin(marks);  // or every comparison's result would wait in scalar registers
      }
      const Vector<i32, 2> sums = sums_before_and_of_all(counts);
      i32 place = above + sums[0] % one_tie + min(tied + sums[0] / one_tie, ties);
      i32 ties_left = ties - tied - sums[0] / one_tie;
      PYHIP_NO_UNROLL
      for (i32 i = 0; i < held; ++i, marks /= 2) {
        if ((marks & 1) != 0 || ((marks & one_tie) != 0 && ties_left-- > 0)) {
          write_block(first + thread_id() * held + i, row + place++ * block_tokens);
        }
      }
      above += sums[1] % one_tie;
      tied += sums[1] / one_tie;
    }
  }

  static PYHIP_DEVICE void write_block(i32 block, i32* first) {
    PYHIP_UNROLL
    for (i32 i = 0; i < block_tokens; ++i) store_global(first + i, block * block_tokens + i);
  }

  // Over the threads before this one, and over the block.
  PYHIP_DEVICE Vector<i32, 2> sums_before_and_of_all(i32 value) {
    i32 running = value;
    PYHIP_UNROLL
    for (i32 distance = 1; distance < wave_size; distance *= 2) {
      const auto earlier = static_cast<i32>(shuffle(running, max(lane_id() - distance, 0)));
      running += lane_id() >= distance ? earlier : 0;
    }
    i32(&totals)[waves] = shared_.counts[turn_ ^= 1];
    const i32 own_wave = thread_id() / wave_size;
    if (lane_id() == wave_size - 1) store_shared(&totals[own_wave], running);
    barrier();
    Vector<i32, 2> sums{{running - value, 0}};
    PYHIP_UNROLL
    for (i32 wave = 0; wave < waves; ++wave) {
      const i32 total = load_shared<i32>(&totals[wave]);
      sums[0] += wave < own_wave ? total : 0;
      sums[1] += total;
    }
    return sums;
  }

  Shared& shared_;
  i32 turn_ = 0;
  const f32* scores_ = nullptr;
  i32 blocks_ = 0;
  i32 first_ = -1;
  i32 bits_[held] = {};
};

}  // namespace pyhip_aot::device::qsa
