// The scores of a tile of tokens against pages of compressed keys. A page is the rows of one atom,
// read straight from global memory. A token's four heads are the columns of one run, so the sum
// over heads stays in its lane.
#pragma once

#include "common/chunks.h"
#include "prelude/atoms.h"
#include "prelude/lanes.h"
#include "qsa_indexer/requests.h"

namespace pyhip_aot::device::qsa {

template <class Config>
class TokenTile {
  using Arguments = typename Config::Arguments;
  using Atom = MatrixAtom<bf16, 16>;
  static constexpr i32 steps = channels / 8 / Atom::depth_cells;
  static constexpr i32 atom_tokens = Atom::size / heads, atoms = Config::tile_tokens / atom_tokens;
  using Rows = Vector<Vector<Chunk, Atom::lane_cells>, steps>;

 public:
  // One spare tile for each request lets its first be found from its start alone.
  PYHIP_DEVICE TokenTile(const Arguments& p, i32 tile)
      : p_(p), request_(p, Request<Arguments>::all(p).last_where([&](i32 index, i32 start) {
          return start / Config::tile_tokens + index <= tile;
        })) {
    const i32 own = tile - request_.first_token() / Config::tile_tokens - request_.index();
    const i32 length = request_.end_token() - request_.first_token();
    if (own < 0 || own >= cdiv(length, Config::tile_tokens)) return;
    first_ = request_.first_token() + own * Config::tile_tokens;
    count_ = min(request_.end_token() - first_, Config::tile_tokens);
  }

  PYHIP_DEVICE const Request<Arguments>& request() const { return request_; }
  PYHIP_DEVICE i32 first() const { return first_; }
  PYHIP_DEVICE i32 count() const { return count_; }

  // The calling wave takes every `page_step`-th page from `page`. `scores` has a row for each of
  // the tile's tokens, and is left alone if none of them has to choose. The scores are not divided
  // by sqrt(128), which would not change their order.
  PYHIP_DEVICE void score(i32 page, i32 page_step, f32* scores) const {
    const i32 blocks = count_ > 0 ? request_.blocks_seen(first_ + count_ - 1) : 0;
    const i32 pages = cdiv(blocks, page_blocks);
    if (blocks <= most_chosen || page >= pages) return;
    Rows queries[atoms];
    PYHIP_UNROLL
    for (i32 atom = 0; atom < atoms; ++atom) {
      queries[atom] = load_rows(true, [&](i32 cell, i32 step) {
        const Place place = Atom::b_place(lane_id(), cell);
        const i32 row = min<i32>(atom * Atom::size + place.row, count_ * heads - 1);
        return cell_of(p_.queries, i64{first_} * heads + row, place, step);
      });
    }
    const auto id_after = [&](i32 steps_on) {
      return request_.page_id(min(page + steps_on * page_step, pages - 1));
    };
    const auto load_page = [&](i64 first_row) {
      return load_rows(p_.is_aligned != 0, [&](i32 cell, i32 step) {
        const Place place = Atom::a_place(lane_id(), cell);
        return cell_of(p_.compressed, first_row + place.row, place, step);
      });
    };

    // One page is on its way while the other is multiplied.
    u32 ids[2] = {id_after(0), id_after(1)};
    Rows keys[2];
    const auto refill = [&](i32 i, i32 next_steps_on) {
      const i64 first_row = request_.first_row_of(ids[i]);
      keep_order();
      ids[i] = id_after(next_steps_on);
      keep_order();
      keys[i] = load_page(first_row);
      keep_order();
    };
    refill(0, 2);
    refill(1, 3);
    PYHIP_NO_UNROLL
    while (page < pages) {
      PYHIP_UNROLL
      for (i32 i = 0; i < 2; ++i, page += page_step) {
        PYHIP_UNROLL
        for (i32 atom = 0; atom < atoms; ++atom) {
          multiply(keys[i], queries[atom], atom, scores + page * page_blocks, page < pages);
        }
        refill(i, 4);
      }
    }
  }

 private:
  static PYHIP_DEVICE const bf16* cell_of(const bf16* matrix, i64 row, Place place, i32 step) {
    return matrix + row * channels + (step * Atom::depth_cells + place.column) * 8;
  }

  template <class AddressOf>
  static PYHIP_DEVICE Rows load_rows(bool is_aligned, const AddressOf& address_of) {
    Rows rows{};
    with_chunk_loads(is_aligned, [&](const auto& load) {
      PYHIP_UNROLL
      for (i32 i = 0; i < steps * Atom::lane_cells; ++i) {
        const i32 step = i / Atom::lane_cells;
        rows[step][i % Atom::lane_cells] = load(address_of(i % Atom::lane_cells, step));
      }
    });
    return rows;
  }

  PYHIP_DEVICE void multiply(const Rows& keys, const Rows& queries, i32 atom, f32* scores,
                             bool is_wanted) const {
    typename Atom::Result products = {};
    PYHIP_UNROLL
    for (i32 step = 0; step < steps; ++step) {
      Atom::multiply(products, Atom::prepare(keys[step]), Atom::prepare(queries[step]));
    }
    PYHIP_UNROLL
    for (i32 run = 0; run < Atom::runs; ++run) {
      f32 sum = 0;
      PYHIP_UNROLL
      for (i32 head = 0; head < heads; ++head) sum += Largest{}(products[heads * run + head], 0.0F);
      const Place place = Atom::run_place(lane_id(), run);
      const i32 token = atom * atom_tokens + static_cast<i32>(place.column) / heads;
      if (is_wanted && token < count_) store_global(scores + token * p_.ld_scores + place.row, sum);
    }
  }

  const Arguments& p_;
  Request<Arguments> request_;
  i32 first_ = 0;
  i32 count_ = 0;
};

}  // namespace pyhip_aot::device::qsa
