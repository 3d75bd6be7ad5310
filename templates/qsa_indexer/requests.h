// The sizes of qsa_indexer, and where a request's tokens and blocks lie.
#pragma once

#include "common/attention/sequences.h"

namespace pyhip_aot::device::qsa {

inline constexpr i32 heads = 4, channels = 128, block_tokens = 4, page_blocks = 16, ring_rows = 8;
inline constexpr i32 most_chosen = 512, row_length = most_chosen * block_tokens + block_tokens - 1;

// Lengths and pages come from the device. Whatever they are, nothing outside a tensor is touched.
template <class Arguments>
class Request {
 public:
  PYHIP_DEVICE Request(const Arguments& p, i32 index)
      : p_(p),
        index_(index),
        rows_(all(p)[index]),
        cached_(max(load_global<i32>(p.seq_lens + index), rows_.length) - rows_.length) {}

  static PYHIP_DEVICE attention::Sequences all(const Arguments& p) {
    return {p.cu_seqlens_q, p.batch, p.tokens};
  }
  static PYHIP_DEVICE Request around(const Arguments& p, i32 token) {
    return Request(p, all(p).around(token));
  }

  PYHIP_DEVICE i32 index() const { return index_; }
  PYHIP_DEVICE i32 first_token() const { return rows_.first; }
  PYHIP_DEVICE i32 end_token() const { return rows_.first + rows_.length; }
  PYHIP_DEVICE bool owns(i32 token) const { return token >= first_token() && token < end_token(); }
  PYHIP_DEVICE i32 position(i32 token) const { return cached_ + (token - rows_.first); }

  PYHIP_DEVICE i32 blocks_seen(i32 token) const {
    return min((position(token) + 1) / block_tokens, p_.max_pages * page_blocks);
  }

  PYHIP_DEVICE u32 page_id(i32 page) const {
    return load_global<u32>(p_.page_table + index_ * p_.table_stride + page);
  }

  // The first row of `compressed` in a page.
  PYHIP_DEVICE i64 first_row_of(u32 page_id) const {
    return i64{min(page_id, static_cast<u32>(p_.slots / page_blocks - 1))} * page_blocks;
  }

 private:
  const Arguments& p_;
  i32 index_;
  attention::Sequence rows_;
  i32 cached_;
};

}  // namespace pyhip_aot::device::qsa
