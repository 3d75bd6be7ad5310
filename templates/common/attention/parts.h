// Where a tile's keys are split among jobs, each leaves f32 results in the workspace for Merge. A
// slot there holds up to 16 rows, and has a label that says whose they are.
#pragma once

#include "common/attention/job.h"

namespace pyhip_aot::device::attention {

inline constexpr i32 most_slot_rows = 16;

struct alignas(16) Label {
  u16 parts;  // 0 in a slot that is not used
  u16 part;
  i32 first_slot;
  i32 second_slot;
  i32 slot_step;  // from the second part on
  i32 first_row;  // counted through the batch, with `heads` rows for each token
  i32 rows;
  i32 first_head;
  i32 heads;

  using Halves = Vector<Chunk, 2>;
  static PYHIP_DEVICE Label read(const void* labels, i64 slot) {
    const Chunk* first = static_cast<const Chunk*>(labels) + 2 * slot;
    return bit_cast<Label>(Halves{{load_global<Chunk>(first), load_global<Chunk>(first + 1)}});
  }
  PYHIP_DEVICE void write(void* labels, i64 slot) const {
    Chunk* first = static_cast<Chunk*>(labels) + 2 * slot;
    store_global(first, bit_cast<Halves>(*this)[0]);
    store_global(first + 1, bit_cast<Halves>(*this)[1]);
  }
};

// The slots of a kernel's places start at `p.first_slot`, and each has room for `p.slot_rows`. The
// block's first threads write the labels, so its own writes to one stay in order.
template <i32 block_m>
class Parts {
 public:
  static constexpr i32 place_slots = block_m / most_slot_rows;

  template <class Arguments>
  static PYHIP_DEVICE void mark_unused(const Arguments& p, i32 place) {
    if (thread_id() < place_slots) Label{}.write(p.labels, slot_of(p, place) + thread_id());
  }

  // If the job is one of several parts, sends its results to its place.
  template <class Arguments, class T>
  static PYHIP_DEVICE void divert(const Arguments& p, const Job<block_m>& job,
                                  Results<T>& results) {
    if (job.split.count == 1) return;
    const i32 slot = slot_of(p, job.split.place());
    const i64 row = i64{slot} * p.slot_rows;
    results.partial = {p.partial_o + row * results.channels, p.partial_lse + row};

    const i32 own = thread_id();
    const i32 rows = static_cast<i32>(job.rows().count()) - own * most_slot_rows;
    if (own >= place_slots || rows <= 0) return;
    const Label label{static_cast<u16>(job.split.count),
                      static_cast<u16>(job.split.index),
                      slot_of(p, job.split.first_place) + own,
                      slot_of(p, job.split.second_place) + own,
                      place_slots,
                      job.queries.first * job.heads + job.rows().first_row + own * most_slot_rows,
                      min(rows, most_slot_rows),
                      job.first_head,
                      job.heads};
    label.write(p.labels, slot + own);
  }

 private:
  template <class Arguments>
  static PYHIP_DEVICE i32 slot_of(const Arguments& p, i32 place) {
    return p.first_slot + place * place_slots;
  }
};

}  // namespace pyhip_aot::device::attention
