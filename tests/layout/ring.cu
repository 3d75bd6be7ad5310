// Doubles a matrix through the ring, the scheduler and TMA's loads and stores, with no wgmma.
#include "common/tma/epilogue.h"
#include "common/tma/pipeline.h"
#include "common/tma/row_cluster.h"
#include "common/tma/scheduler.h"
#include "common/tma/tile.h"

namespace pyhip_aot::device::hopper {

struct Config {
  static constexpr i32 threads = 2 * wave_size, blocks_per_cu = 1;

  struct Arguments {
    TensorMap from;
    TensorMap to;
    i32 m;
    i32 n;
  };
};

struct Doubling {
  static constexpr i32 width = 64;
  using Tile = TmaTile<bf16, 16, width>;
  using Ring = Pipeline<Tile, 2>;
  using Epilogue = TmaEpilogue<width>;

  struct Sums {
    static constexpr Fragment fragment = four_matrices().repeated(width / 16);
    f32 sums[width / 2];
  };

  struct Shared {
    Ring ring;
    Epilogue::Buffers staging;
  };

  static PYHIP_DEVICE void run(const Config::Arguments& p, Shared& shared) {
    if (thread_id() == 0) {
      shared.ring.init(1, 1);
      publish_barriers();
    }
    barrier();
    Ring::Cursor at;
    Epilogue epilogue(shared.staging, p.to);
    for (BandScheduler<16, width> tiles(p.m, p.n); tiles.has_tile();
         tiles.advance(), at.advance()) {
      if (uniform_wave_id() == 0) {
        epilogue.take<bf16>(doubled(shared.ring.wait_until_filled(at)), tiles.corner());
        shared.ring.release(at);
        epilogue.store_rest();
      } else if (elect_one()) {
        Tile& tile = shared.ring.wait_until_free(at);
        shared.ring.filled(at).arrive_expecting(sizeof(tile));
        tile.load(p.from, tiles.corner(), shared.ring.filled(at));
      }
    }
    epilogue.finish();
  }

  static PYHIP_DEVICE Sums doubled(const Tile& tile) {
    using Address = MatrixAddress<16>;
    Sums result{};
    for (i32 i = 0; i < width / 16; ++i) {
      const auto values = bit_cast<Vector<bf16, 8>>(
          load_matrices(tile.chunk_at(Address::row(), 2 * i + Address::column())));
      for (i32 j = 0; j < 8; ++j) result.sums[8 * i + j] = 2 * to_f32(values[j]);
    }
    return result;
  }
};

}  // namespace pyhip_aot::device::hopper

PYHIP_AOT_KERNEL(doubling, pyhip_aot::device::hopper::Config, pyhip_aot::device::hopper::Doubling)
