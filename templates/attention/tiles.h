// How attention cuts its sequences' queries into tiles, on every target.
#pragma once

#include "common/attention/job.h"

namespace pyhip_aot::device::attention {

// Of the `p.tiles` that run through the whole batch. With varlen, not all of them exist.
template <i32 block_m, class Arguments>
PYHIP_DEVICE Job<block_m> find_tile(const Arguments& p, i32 number, i32 first_head, i32 heads) {
  Job<block_m> job{.first_head = first_head, .heads = heads};
  if (p.varlen == 0) {
    const i32 each = p.tiles / p.batch;
    job.queries = {0, p.q_rows};
    job.keys = {0, p.k_rows};
    job.sequence = job.batch_index = number / each;
    job.index = number % each;
  } else {
    // One spare tile for each sequence lets its first be found from its start alone.
    const auto first_tile = [&](i32 b, i32 start) { return start * heads / block_m + b; };
    const Sequences queries{p.cu_seqlens_q, p.batch, p.q_rows};
    job.sequence = queries.last_where([&](i32 b, i32 at) { return first_tile(b, at) <= number; });
    job.queries = queries[job.sequence];
    job.keys = Sequences{p.cu_seqlens_k, p.batch, p.k_rows}[job.sequence];
    job.index = number - first_tile(job.sequence, job.queries.first);
  }
  job.show_from_key_start(p);
  return job;
}

}  // namespace pyhip_aot::device::attention
