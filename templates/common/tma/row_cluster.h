// A row op whose team is a cluster of blocks. A long row then takes several small blocks, of which
// an SM holds enough for some to load while others compute.
#pragma once

#include "common/row_team.h"
#include "prelude/tma.h"

namespace pyhip_aot::device::hopper {

// For one reduction: every warp of the cluster sends its value to every block's inbox.
template <i32 warps>
struct ClusterSlots {
  static constexpr i32 most_blocks = 8;

  struct Inbox {
    Run values[most_blocks][warps];
    MBarrier received;
  };

  Inbox& inbox;
  bool is_first;
};

// As in common/team.h. Every block joins the values in the same order, and so has the same bits.
template <class T, i32 warps, class Join>
PYHIP_DEVICE T across_team(T value, const Join& join, i32 team, const ClusterSlots<warps>& slots) {
  using Message = Vector<T, sizeof(Run) / sizeof(T)>;
  const i32 blocks = team / (warps * wave_size);
  const Message own{{across_wave(value, join)}};
  if (slots.is_first) cluster_wait();  // the peers have started and set up their barriers
  if (lane_id() < blocks) {
    send_to_peer(peer_address(&slots.inbox.values[cluster_rank()][wave_id()], lane_id()),
                 bit_cast<Run>(own), peer_address(&slots.inbox.received, lane_id()));
  }
  slots.inbox.received.wait_for_peers(0);
  value = load_shared<T>(&slots.inbox.values[0][lane_id() % warps]);
  for (i32 block = 1; block < blocks; ++block)
    value = join(value, load_shared<T>(&slots.inbox.values[block][lane_id() % warps]));
  return across_lanes<1, warps>(value, join);
}

// As RowKernel, with a cluster of `p.team` threads for each row.
template <class Config, class Op>
struct ClusterRowKernel {
  static constexpr i32 warps = Config::threads / wave_size;
  using Slots = ClusterSlots<warps>;

  struct Shared {
    typename Slots::Inbox inboxes[2];
  };

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    if (thread_id() == 0) {
      PYHIP_UNROLL
      for (auto& inbox : shared.inboxes) {
        inbox.received.init(1);
        inbox.received.arrive_expecting(p.team / wave_size * i32{sizeof(Run)});
      }
      publish_barriers();
    }
    barrier();
    cluster_arrive();

    const Slots first{shared.inboxes[0], true}, second{shared.inboxes[1], false};
    const struct {
      Slots singles[2];
      Slots pairs[2];
    } slots{{first, second}, {first, second}};
    const u32 member = cluster_rank() * Config::threads + thread_id();
    with_real_type(p.dtype, [&]<class T>(T) {
      Op::process(p, RowTeam<Config, T>(p.rows, p.cols, cluster_x(), p.team, member), slots);
    });
  }
};

}  // namespace pyhip_aot::device::hopper
