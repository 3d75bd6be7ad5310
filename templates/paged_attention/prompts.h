// The jobs of a call's prompts, from their lengths on the device. A tile that has more keys than a
// fair share for each of `p.fair_blocks` is split; there are never more parts than that in all. The
// parts are numbered first, and a sequence's last tiles before its others, so long jobs start
// early.
#pragma once

#include "common/attention/parts.h"
#include "common/work_line.h"
#include "paged_attention/batch.h"

namespace pyhip_aot::device::attention {

// A tile has `heads` heads of each token. The whole wave takes part in each call.
template <class Config>
class Prompts {
  using Arguments = typename Config::Arguments;
  using Tile = Job<Config::block_m>;
  static constexpr f32 least_part_keys = 256;

 public:
  PYHIP_DEVICE Prompts(const Arguments& p, i32 heads)
      : p_(p), heads_(heads), columns_(p.heads / heads) {}

  // Before any job is asked for.
  PYHIP_DEVICE void survey() {
    parts_a_key_ = reciprocal(fair_keys());
    split_ = WorkLine(p_.batch, [&](i32 b) { return jobs_of(b, true); });
    whole_ = WorkLine(p_.batch, [&](i32 b) { return jobs_of(b, false); });
  }

  // Past the last, one that does not exist.
  PYHIP_DEVICE Tile operator[](u32 number) const {
    const u32 parts = split_.total();
    const bool is_part = number < parts;
    const WorkLine line = is_part ? split_ : whole_;
    const u32 position = number - (is_part ? 0 : parts);
    if (position >= line.total()) return {.index = -1};
    const auto [b, start] = line.find(position, [&](i32 i) { return jobs_of(i, is_part); });

    Tile job = paged_sequence<Config::block_m>(p_, b, heads_);
    const u32 count = parts_of(job);
    const u32 column_tile = (position - start) / count;
    job.first_head = column_tile % columns_ * heads_;
    job.index = tiles_of(job) - 1 - static_cast<i32>(column_tile / columns_);
    // Wrong lists can make the lines overflow.
    if (!job.exists() || (count > 1) != is_part || (is_part && parts > u32(p_.fair_blocks)))
      return {.index = -1};
    const auto index = static_cast<i32>((position - start) % count);
    const i32 first_place = static_cast<i32>(position) - index;
    job.split = {static_cast<i32>(count), index, first_place, first_place + 1};
    if (is_part) job.shown = job.mask(p_).range().part(index, count, Config::block_n);
    return job;
  }

 private:
  PYHIP_DEVICE i32 tiles_of(const Tile& sequence) const {
    return is_prompt(p_, sequence) ? cdiv(sequence.queries.length * heads_, Config::block_m) : 0;
  }

  // About the most that one of its tiles sees.
  PYHIP_DEVICE f32 keys_of(const Tile& sequence) const {
    i32 keys = sequence.keys.length;
    if (p_.window_left >= 0) keys = min(keys, p_.window_left + Config::block_m);
    if (p_.chunk != 0) keys = min(keys, p_.chunk);
    return static_cast<f32>(keys);
  }

  PYHIP_DEVICE f32 fair_keys() const {
    f32 keys = 0;
    PYHIP_NO_UNROLL
    for (i32 b = lane_id(); b < p_.batch; b += wave_size) {
      const Tile sequence = paged_sequence<Config::block_m>(p_, b, heads_);
      if (is_prompt(p_, sequence)) keys += static_cast<f32>(tiles_of(sequence)) * keys_of(sequence);
    }
    const f32 all = bit_cast<f32>(uniform(bit_cast<u32>(across_wave(keys, Sum{}))));
    // The half keeps a rounding error from allowing one part too many.
    const f32 blocks = static_cast<f32>(p_.fair_blocks) + 0.5F;
    return max(all * static_cast<f32>(columns_) / blocks, least_part_keys);
  }

  PYHIP_DEVICE u32 parts_of(const Tile& sequence) const {
    return max(static_cast<u32>(keys_of(sequence) * parts_a_key_), 1U);
  }

  PYHIP_DEVICE u32 jobs_of(i32 b, bool are_parts) const {
    const Tile sequence = paged_sequence<Config::block_m>(p_, b, heads_);
    if (!is_prompt(p_, sequence)) return 0;
    const u32 parts = parts_of(sequence);
    return (parts > 1) == are_parts ? tiles_of(sequence) * columns_ * parts : 0;
  }

  const Arguments& p_;
  i32 heads_;
  u32 columns_;  // tiles side by side for the same tokens
  f32 parts_a_key_ = 0;
  WorkLine split_;
  WorkLine whole_;
};

// For the kernel that runs before the prompts', in all its blocks.
template <class Arguments>
PYHIP_DEVICE void prepare_prompts(const Arguments& p, u32 thread, u32 threads) {
  for (u32 slot = thread; slot < static_cast<u32>(p.prompt_slots); slot += threads)
    Label{}.write(p.labels, p.decode_slots + slot);
  if (thread == 0 && p.jobs_taken != nullptr) store_global(p.jobs_taken, 0);
}

}  // namespace pyhip_aot::device::attention
