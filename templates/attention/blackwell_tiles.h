// What the warps of flash attention on Blackwell share for each tile of 128 queries.
#pragma once

#include "attention/warp_softmax.h"
#include "common/blackwell/sums.h"
#include "common/tma/pipeline.h"

namespace pyhip_aot::device::attention {

// A warp has two bands of 16 rows, and the warp that corrects them has the same rows in each lane.
inline constexpr i32 warp_bands = 2, tile_threads = hopper::warpgroup_warps * wave_size;

// From a lane of the softmax to that one: its factors in each step, and its totals at the end.
class RowNotes {
 public:
  PYHIP_DEVICE void init() { ring_.init(hopper::warpgroup_warps, hopper::warpgroup_warps); }

  // These are for a whole warp. `lap` is its own count of notes.
  template <class Note>
  PYHIP_DEVICE void send(u32& lap, const Note& first, const Note& second) {
    auto& slots = ring_.wait_until_free({0, lap});
    store_shared(&slots[0][own()], first);
    store_shared(&slots[1][own()], second);
    hopper::sync_warp();
    if (lane_id() == 0) ring_.filled({}).arrive();
    lap ^= 1;
  }

  template <class Note>
  PYHIP_DEVICE void receive(u32& lap, Note (&notes)[warp_bands]) {
    const auto& slots = ring_.wait_until_filled({0, lap});
    PYHIP_UNROLL
    for (i32 half = 0; half < warp_bands; ++half)
      notes[half] = load_shared<Note>(&slots[half][own()]);
    ring_.release({});
    lap ^= 1;
  }

 private:
  static PYHIP_DEVICE u32 own() { return static_cast<u32>(thread_id()) % tile_threads; }

  hopper::Pipeline<Chunk[warp_bands][tile_threads], 1> ring_;
};

struct TileSignals {
  hopper::MBarrier scored;   // q * k^T is in tensor memory, and all before it is done
  hopper::MBarrier weighed;  // the weights are in the scores' place, and the sums are rescaled
  hopper::MBarrier summed;   // the job's last p * v is done
  RowNotes notes;

  PYHIP_DEVICE void init() {
    scored.init(1);
    weighed.init(2 * hopper::warpgroup_warps);
    summed.init(1);
    notes.init();
  }
};

// The scores of all tiles come first in tensor memory, and then their sums of values.
template <class Config>
struct TileColumns {
  static constexpr i32 tiles = Config::block_m / blackwell::tensor_lanes;
  static constexpr i32 count =
      blackwell::columns_to_allocate(tiles * (Config::block_n + Config::block_dv));
  static_assert(count <= blackwell::tensor_columns);

  blackwell::TensorAddress first;

  PYHIP_DEVICE blackwell::TensorAddress scores(i32 tile) const {
    return first.right(tile * Config::block_n);
  }
  PYHIP_DEVICE blackwell::TensorAddress sums(i32 tile) const {
    return first.right(tiles * Config::block_n + tile * Config::block_dv);
  }
};

}  // namespace pyhip_aot::device::attention
