// One block of flash attention: `block_m` queries against a range of keys, `block_n` at a time.
// Config also gives dtype, the most channels (block_d, block_dv), waves_m and waves_d, and
// whether it `pads` smaller heads and `takes_any` problem.
#pragma once

#include "common/attention/copy_loader.h"
#include "common/attention/store.h"

namespace pyhip_aot::device::attention {

// The tiles in shared memory hold `Key` and `Value`. Queries and keys are multiplied as `Factor`.
template <class Config, class KeyLoader, class ValueLoader, class Key = Element<Config::dtype>,
          class Value = Key, class Factor = Element<Config::dtype>>
class Flash {
  static constexpr i32 key_chunks =
      KeyLoader::buffers * Config::block_n * Config::block_d / chunk_values<Key>;
  static constexpr i32 value_chunks =
      ValueLoader::buffers * Config::block_n * Config::block_dv / chunk_values<Value>;
  static constexpr bool has_own_values = !is_same<ValueLoader, ValuesInKeys>;
  static constexpr i32 copies = KeyLoader::copies + ValueLoader::copies;
  // The widest keys and values fill the smallest LDS, so their scores borrow the keys' space.
  static constexpr bool scores_borrow = Config::block_d > 256 && has_own_values&& copies == 0;

 public:
  struct Shared {
    Chunk chunks[key_chunks + value_chunks + (scores_borrow ? 0 : Scores<Config>::shared_chunks)];
    static_assert(!scores_borrow || Scores<Config>::shared_chunks <= key_chunks);
  };

  // The mask must hide every key outside `range` that shares a tile with one inside. `channels` are
  // the values'. The last two give BiasedRows and Results.
  template <class Stored, class Mask, class FindRows, class FindResults>
  static PYHIP_DEVICE void run(Shared& shared, const Queries<Stored>& queries, KeyLoader keys,
                               ValueLoader values, KeyRange range, const Mask& mask, i32 channels,
                               const FindRows& find_rows, const FindResults& find_results) {
    Chunk* const key_space = shared.chunks;
    Chunk* const value_space = key_space + key_chunks;
    Chunk* const score_space = scores_borrow ? key_space : value_space + value_chunks;
    OnlineSoftmax<Config, Mask> softmax(queries, mask);
    ValueSums<Config, Value> sums(channels);

    if (range.first < range.end) {
      const QueryTile<Config, Key, Factor> query_tile(queries);
      keys.start(key_space);
      if constexpr (has_own_values) values.start(value_space);
      // Each operand is replaced while the other is being multiplied.
      auto key_tile = keys.advance(key_space);
      PYHIP_NO_UNROLL
      for (i32 key = range.origin(Config::block_n); key < range.end; key += Config::block_n) {
        meet();
        auto value_tile = key_tile;
        if constexpr (has_own_values) value_tile = values.advance(value_space);
        Scores<Config> scores = query_tile.times(key_tile);
        if constexpr (scores_borrow) meet();
        scores.offer(score_space);
        meet();
        if constexpr (scores_borrow) {
          scores.take_all(score_space);
          meet();
        }
        if constexpr (has_own_values) key_tile = keys.advance(key_space);
        if constexpr (!scores_borrow) scores.take_all(score_space);
        softmax.weigh(scores, key, sums, find_rows);
        sums.add(scores, value_tile);
        if constexpr (!has_own_values) {
          meet();
          key_tile = keys.advance(key_space);
        }
      }
      if constexpr (copies > 0) meet<false>();
    }
    store_rows(softmax, sums, find_rows().rows, find_results());
  }

 private:
  // A tile of keys, and one of values, may stay on their way.
  template <bool leaves_tiles = true>
  static PYHIP_DEVICE void meet() {
#if defined(PYHIP_AOT_HAS_WAVE_COPIES)
    constexpr i32 tiles = leaves_tiles ? 1 + has_own_values : 0;
    if constexpr (copies > 0) return barrier_after_batches<tiles, leaves_tiles ? copies : 0>();
#endif
    barrier();
  }
};

}  // namespace pyhip_aot::device::attention
