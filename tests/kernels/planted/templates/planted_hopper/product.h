// c = scale * a * b^T on one warpgroup, for a of 64 rows and b of 8. TMA brings a through a ring of
// two stages, and the consumers write b to shared memory themselves. `bug` names what is wrong.
#pragma once

#include "common/tma/pipeline.h"
#include "common/tma/swizzled_tile.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::planted {

template <class Config>
class HopperProduct {
  using Arguments = typename Config::Arguments;
  static constexpr i32 steps = 3, consumers = 128;

  struct Stage {
    hopper::SwizzledTile<bf16, 64, 64> a;
    f32 scale;
  };
  using Ring = hopper::Pipeline<Stage, 2>;

  static PYHIP_DEVICE bool has(const char* bug) { return Config::bug == symbol(bug); }

 public:
  struct Shared {
    Ring ring;
    hopper::SwizzledTile<bf16, 8, 64 * steps> b;
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    if (thread_id() == 0) shared.ring.init(2, 4);
    if (!has("no_barrier_after_init")) barrier();
    if (!has("early_load")) hopper::wait_for_previous_kernel();
    if (has("lone_lane") && lane_id() == 31) hopper::uniform_wave_id();
    if (has("no_cluster")) send_to_self(shared);
    if (thread_id() < consumers) consume(p, shared);
    if (thread_id() == consumers) produce(p, shared.ring);
  }

 private:
  static PYHIP_DEVICE void send_to_self(Shared& shared) {
    hopper::send_to_peer(hopper::peer_address(&shared.b, 0), {},
                         hopper::peer_address(&shared.ring.filled({}), 0));
  }

  static PYHIP_DEVICE void produce(const Arguments& p, Ring& ring) {
    typename Ring::Cursor at;
    for (i32 step = 0; step < steps; ++step, at.advance()) {
      Stage& stage = ring.wait_until_free(at);
      ring.filled(at).arrive_expecting(sizeof(stage.a) + (has("too_many_bytes") ? 16 : 0));
      stage.a.load(p.a, {0, 64 * step}, ring.filled(at));
      if (has("uncounted_word")) ring.filled(at).arrive();
      hopper::copy_word(&stage.scale, p.scale);
      if (!has("uncounted_word")) hopper::arrive_after_copies(ring.filled(at));
    }
    hopper::finish_copies();
  }

  static PYHIP_DEVICE void consume(const Arguments& p, Shared& shared) {
    for (i32 i = thread_id(); i < 64 * steps; i += consumers) {
      store_shared(shared.b.chunk_at(i / (8 * steps), i % (8 * steps)),
                   load_global<Chunk>(p.b + i64{8} * i));
    }
    if (!has("unpublished_writes")) hopper::publish_shared_writes();
    hopper::meet_at(1, consumers);

    typename Ring::Cursor at;
    hopper::Accumulator<8> sums{};
    Run total{};
    for (i32 step = 0; step < steps; ++step, at.advance()) {
      typename Ring::Cursor awaited = at;
      if (has("wrong_parity")) awaited.lap ^= 1;
      const Stage& stage = shared.ring.wait_until_filled(awaited);
      hopper::wgmma_begin();
      for (i32 slice = 0; slice < 4; ++slice) {
        hopper::wgmma<bf16>(sums, stage.a.operand(0, slice), shared.b.operand(0, 4 * step + slice),
                            slice > 0);
      }
      hopper::wgmma_commit();
      const f32 scale = load_shared<f32>(&stage.scale);
      if (has("early_release")) shared.ring.release(at);
      const Run early = sums.piece(0);
      hopper::wgmma_wait<0>();
      if (!has("early_release") && !has("no_release")) shared.ring.release(at);
      for (i32 i = 0; i < 4; ++i) total[i] += scale * (has("early_sums") ? early[i] : sums.sums[i]);
    }
    for (i32 i = 0; i < 4; ++i) {
      const i32 row = 16 * wave_id() + lane_id() / 4 + i / 2 * 8;
      store_global(p.c + (8 * row + lane_id() % 4 * 2 + i % 2), total[i]);
    }
  }
};

}  // namespace pyhip_aot::device::planted
