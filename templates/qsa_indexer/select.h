// qsa_indexer's scoring and choosing: as two kernels over the scores of every token, or as one
// whose blocks each reuse the scores of one tile.
#pragma once

#include "common/long_grid.h"
#include "qsa_indexer/choice.h"
#include "qsa_indexer/scores.h"

namespace pyhip_aot::device::qsa {

// A token of no request gets a row of -1.
template <class Config, class Arguments>
PYHIP_DEVICE void choose(Chooser<Config>& chooser, const Arguments& p,
                         const Request<Arguments>& request, i32 token, const f32* scores) {
  const bool is_owned = request.owns(token);
  chooser.write_row(scores, is_owned ? request.blocks_seen(token) : 0,
                    is_owned ? (request.position(token) + 1) % block_tokens : 0,
                    p.indices + token * p.ld_indices);
}

// `parts` blocks share the pages of a tile.
template <class Config>
struct Score {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    constexpr i32 waves = Config::threads / wave_size;
    const TokenTile<Config> tile(p, p.tiles - 1 - block_x());  // the longest first
    tile.score(block_y() * waves + wave_id(), p.parts * waves,
               p.scores + tile.first() * p.ld_scores);
  }
};

template <class Config>
struct Choose {
  using Arguments = typename Config::Arguments;
  using Shared = typename Chooser<Config>::Shared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 token = p.tokens - 1 - block_x();
    Chooser<Config> chooser(shared);
    choose(chooser, p, Request<Arguments>::around(p, token), token, p.scores + token * p.ld_scores);
  }
};

// The grid has `parts` blocks.
template <class Config>
struct ScoreAndChoose {
  using Arguments = typename Config::Arguments;
  using Shared = typename Chooser<Config>::Shared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    f32* scores = p.scores + block_x() * Config::tile_tokens * p.ld_scores;
    Chooser<Config> chooser(shared);
    for (i32 number = p.tiles - 1 - block_x(); number >= 0; number -= p.parts) {
      const TokenTile<Config> tile(p, number);
      tile.score(wave_id(), Config::threads / wave_size, scores);
      global_barrier();
      for (i32 i = 0; i < tile.count(); ++i) {
        choose(chooser, p, tile.request(), tile.first() + i, scores + i * p.ld_scores);
      }
      global_barrier();
    }
    const i32 unowned = Request<Arguments>::all(p).start(p.batch);
    for (i64 token = unowned + block_x(); token < p.tokens; token += p.parts) {
      chooser.write_row(scores, 0, 0, p.indices + token * p.ld_indices);
    }
  }
};

}  // namespace pyhip_aot::device::qsa
