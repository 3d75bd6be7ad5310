// Thread block clusters: blocks that run together and reach each other's shared memory.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::hopper {

// In a launch without clusters, each block is a cluster of one.
PYHIP_DEVICE i32 cluster_rank() {
  i32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

PYHIP_DEVICE i32 blocks_in_cluster() {
  i32 count;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(count));
  return count;
}

PYHIP_DEVICE i32 cluster_x() {
  i32 index;
  asm("mov.u32 %0, %%clusterid.x;" : "=r"(index));
  return index;
}

PYHIP_DEVICE i32 clusters_in_x() {
  i32 count;
  asm("mov.u32 %0, %%nclusterid.x;" : "=r"(count));
  return count;
}

// Where the block of that rank keeps what this block keeps at `local`.
PYHIP_DEVICE u32 peer_address(const void* local, i32 rank) {
  u32 address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address)
      : "r"(shared_address(local)), "r"(rank));
  return address;
}

// The two halves of a barrier over the cluster. It orders no memory but what publish_barriers()
// released.
PYHIP_DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
PYHIP_DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// Writes 16 bytes to a peer, and counts them on a barrier of that peer.
PYHIP_DEVICE void send_to_peer(u32 address, const Vector<f32, 4>& values, u32 barrier_address) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, "
      "[%5];" ::"r"(address),
      "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"(barrier_address)
      : "memory");
}

}  // namespace pyhip_aot::device::hopper
