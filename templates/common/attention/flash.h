// One block of flash attention: `block_m` queries against a range of keys, `block_n` at a time.
// Config also gives dtype, the most channels (block_d, block_dv), waves_m and waves_d.
#pragma once

#include "common/attention/copy_loader.h"
#include "common/attention/online_softmax.h"

namespace pyhip_aot::device::attention {

// The tiles in shared memory hold `Key` and `Value`. Queries and keys are multiplied as `Factor`.
template <class Config, class KeyLoader, class ValueLoader, class Key = Element<Config::dtype>,
          class Value = Key, class Factor = Element<Config::dtype>>
class Flash {
  using Layout = WaveLayout<Config>;
  using T = typename Layout::T;
  static constexpr i32 key_chunks =
      KeyLoader::buffers * Config::block_n * Config::block_d / chunk_values<Key>;
  static constexpr i32 value_chunks =
      ValueLoader::buffers * Config::block_n * Config::block_dv / chunk_values<Value>;
  static constexpr bool has_own_values = !is_same<ValueLoader, ValuesInKeys>;
  static constexpr i32 copies = KeyLoader::copies + ValueLoader::copies;

 public:
  struct Shared {
    Chunk chunks[key_chunks + value_chunks + Scores<Config>::shared_chunks];
  };

  // The mask must hide every key outside `range` that shares a tile with one inside.
  template <class Stored, class Mask>
  static PYHIP_DEVICE void run(Shared& shared, const Queries<Stored>& queries, KeyLoader keys,
                               ValueLoader values, KeyRange range, const Mask& mask,
                               const Results<T>& results) {
    Chunk* const key_space = shared.chunks;
    Chunk* const value_space = key_space + key_chunks;
    Chunk* const score_space = value_space + value_chunks;
    OnlineSoftmax<Config> softmax(queries);
    ValueSums<Config, Value> sums(results.channels);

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
        scores.offer(score_space);
        meet();
        if constexpr (has_own_values) key_tile = keys.advance(key_space);
        scores.take_all(score_space);
        softmax.weigh(scores, mask, key, sums);
        sums.add(scores, value_tile);
        if constexpr (!has_own_values) {
          meet();
          key_tile = keys.advance(key_space);
        }
      }
      if constexpr (copies > 0) meet<false>();
    }
    store(softmax, sums, queries.rows, results);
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

  static PYHIP_DEVICE void store(const OnlineSoftmax<Config>& softmax,
                                 const ValueSums<Config, Value>& sums, const QueryRows& rows,
                                 const Results<T>& results) {
    Layout::for_each_run([&](i32 atom, i32 run) {
      Exponentials total = softmax.total(Layout::lane_row(atom, run));
      const u32 row = Layout::block_row(atom, run);
      if (row >= rows.count()) return;
      const Query query = rows[row];
      const bool saw_nothing = total.sum == 0;
      const f32 factor = results.finish(query, total);

      sums.for_each_stretch(atom, run, [&](u32 channel, auto stretch) {
        PYHIP_UNROLL
        for (f32& value : stretch.items) value = saw_nothing ? 0.0F : value * factor;
        if (results.partial.data != nullptr) {
          store_stretch(results.partial.at(query) + channel, stretch, true);
        } else {
          store_stretch(results.o.at(query) + channel, stretch, results.is_aligned);
        }
        if (channel == 0 && results.lse.data != nullptr) {
          store_global(results.lse.at(query), total.natural_log());
        }
      });
    });
  }

  template <class Out, i32 count>
  static PYHIP_DEVICE void store_stretch(Out* first, const Vector<f32, count>& values,
                                         bool is_aligned) {
    PYHIP_UNROLL
    for (i32 i = 0; i < count; i += chunk_values<Out>) {
      store_chunk(first + i, to_chunk<Out>(&values[i]), is_aligned);
    }
  }
};

}  // namespace pyhip_aot::device::attention
