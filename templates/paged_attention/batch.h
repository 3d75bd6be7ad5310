// The sequences of a call on a paged cache. Whatever the device's lists hold, a sequence stays
// within q and its row of the page table.
#pragma once

#include "common/attention/job.h"
#include "common/long_grid.h"
#if defined(PYHIP_AOT_HAS_TMA)
#include "prelude/tma.h"
#endif

namespace pyhip_aot::device::attention {

// Its first tile, with a row for `heads` heads of each token.
template <i32 block_m, class Arguments>
PYHIP_DEVICE Job<block_m> paged_sequence(const Arguments& p, i32 b, i32 heads) {
  Job<block_m> job{.sequence = b, .heads = heads};
  job.keys = {0, min(max(load_global<i32>(p.seq_lens + b), 0), p.max_keys)};
  job.queries = p.varlen != 0 ? Sequences{p.cu_seqlens_q, p.batch, p.q_rows}[b]
                              : Sequence{b * p.q_len, p.q_len};
  job.show_from_key_start(p);
  return job;
}

// A short call mostly waits for a length, then a page number, then keys. Block b asks for the first
// two of sequence b.
template <class Arguments>
PYHIP_DEVICE void prefetch_lists([[maybe_unused]] const Arguments& p) {
#if defined(PYHIP_AOT_HAS_TMA)
  constexpr i32 line_pages = 32;
  const i64 b = block_number();
  if (b >= p.batch || thread_id() >= 8) return;
  hopper::prefetch_line(p.seq_lens + b);
  if (p.varlen != 0) hopper::prefetch_line(p.cu_seqlens_q + b);
  if (i64{thread_id()} * line_pages * p.page_size < p.max_keys)
    hopper::prefetch_line(p.page_table + b * p.table_stride + thread_id() * line_pages);
#endif
}

// A sequence with more rows than this for a KV head is left to the kernel for prompts.
template <class Arguments, class Job>
PYHIP_DEVICE bool is_prompt(const Arguments& p, const Job& job) {
  return job.queries.length * p.group > p.most_decode_rows;
}

}  // namespace pyhip_aot::device::attention
