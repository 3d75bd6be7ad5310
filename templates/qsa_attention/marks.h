// A token's row of indices as a bit for each key of its request, for the dense kernel.
#pragma once

#include "common/attention/sequences.h"
#include "common/team.h"

namespace pyhip_aot::device::attention {

inline constexpr i32 index_row_length = 2051;

// The first word of a row of marks is set if the dense kernel cannot serve its token. The rest of
// this many bits are clear, for tiles that start before the first key.
inline constexpr i32 marks_lead = 128;
inline constexpr i32 most_marked_keys = 32768;

// Where a query stands. One that no request owns has no keys.
struct Request {
  Sequence keys;
  i32 position;

  template <class Arguments>
  static PYHIP_DEVICE Request of(const Arguments& p, i32 token) {
    const Sequences requests{p.cu_seqlens_q, p.batch, p.total_q};
    const i32 request = requests.around(token);
    const Sequence queries = requests[request];
    const Sequence keys = Sequences{p.cu_seqlens_k, p.batch, p.total_k}[request];
    if (static_cast<u32>(token - queries.first) >= static_cast<u32>(queries.length)) return {};
    return {keys, token - queries.first - queries.length + keys.length};
  }
};

// A block for each token. Its keys are bytes in shared memory first, which need no atomics.
template <class Config>
class Mark {
  static constexpr i32 rounds = cdiv(index_row_length, Config::threads);

 public:
  struct Shared {
    Chunk is_named[most_marked_keys / chunk_bytes];
    u32 votes[Config::threads / wave_size];
  };

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const i64 token = block_x();
    i32 indices[rounds];
    PYHIP_UNROLL
    for (i32 i = 0; i < rounds; ++i) {
      const i32 place = i * Config::threads + thread_id();
      indices[i] = place < index_row_length
                       ? load_global<i32>(p.indices + token * p.ld_indices + place)
                       : -1;
    }
    const Request request = Request::of(p, block_x());
    // A tile of queries reaches up to 128 keys past its first.
    const i32 marked = min(request.keys.length, max(request.position, 0) + 128);
    const bool is_served = request.keys.length > 0 && marked <= most_marked_keys;
    const i32 chunks = cdiv(min(marked, most_marked_keys), chunk_bytes);
    for (i32 i = thread_id(); i < chunks; i += Config::threads) {
      store_shared(&shared.is_named[i], Chunk{});
    }
    barrier();

    u32 is_left_out = is_served ? 0 : 1;
    PYHIP_UNROLL
    for (const i32 index : indices) {
      if (!is_served || index < 0 || index >= request.keys.length) continue;
      if (index > request.position) {
        is_left_out = 1;
      } else {
        store_shared(reinterpret_cast<u8*>(shared.is_named) + index, u8{1});
      }
    }
    is_left_out = across_team(is_left_out, Largest{}, Config::threads, shared.votes);  // a barrier

    i32* const row = p.marks + token * p.mark_words;
    if (thread_id() == 0) store_global(row, Chunk{{is_left_out, 0, 0, 0}});
    for (i32 i = thread_id(); i < chunks; i += Config::threads) {
      const auto bytes = load_shared<Chunk>(&shared.is_named[i]);
      u32 bits = 0;
      PYHIP_UNROLL
      for (i32 word = 0; word < 4; ++word) bits |= bytes[word] * 0x10204080 >> 28 << 4 * word;
      store_global(reinterpret_cast<u16*>(row) + marks_lead / 16 + i, static_cast<u16>(bits));
    }
  }
};

}  // namespace pyhip_aot::device::attention
