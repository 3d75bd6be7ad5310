// The device primitives as host code: a lane is a fiber of the simulator.
#pragma once

#include "prelude/sim/abi.h"
#include "prelude/sim/rounding.h"
#include "prelude/types.h"
#include "prelude/vector.h"

#if defined(PYHIP_AOT_AMD)
#include "prelude/amd/target.h"
#else
#include "prelude/nvidia/target.h"
#endif

namespace pyhip_aot::device {

// All the lanes of a launch run on the thread that launched it.
inline thread_local sim_abi::Machine* machine = nullptr;

inline void collective(sim_abi::Collective kind, i32 detail, i32 line, void* payload) {
  machine->collective(machine, kind, detail, line, payload);
}

inline i32 thread_id() { return machine->thread; }
inline i32 lane_id() { return thread_id() % wave_size; }
inline i32 wave_id() { return thread_id() / wave_size; }
inline i32 block_x() { return machine->block[0]; }
inline i32 block_y() { return machine->block[1]; }
inline i32 block_z() { return machine->block[2]; }

inline u32 uniform(u32 value) { return value; }

inline u32 shuffle(u32 value, i32 from_lane, i32 line = __builtin_LINE()) {
  sim_abi::Shuffle exchange{value, from_lane, 0};
  collective(sim_abi::Collective::kShuffle, 0, line, &exchange);
  return exchange.result;
}

template <i32 mask>
u32 shuffle_xor(u32 value, i32 line = __builtin_LINE()) {
  return shuffle(value, lane_id() ^ mask, line);
}

inline void barrier(i32 line = __builtin_LINE()) {
  collective(sim_abi::Collective::kBarrier, -1, line, nullptr);
}

inline void global_barrier(i32 line = __builtin_LINE()) { barrier(line); }

inline void wave_barrier(i32 line = __builtin_LINE()) {
  collective(sim_abi::Collective::kWaveBarrier, 0, line, nullptr);
}

inline u32 shared_address(const void* pointer) {
  return static_cast<u32>(static_cast<const u8*>(pointer) -
                          static_cast<const u8*>(machine->shared));
}

inline void keep_order() {}

template <i32 products, i32 reads, i32 others_each>
void interleave() {}

template <i32 level>
void set_priority() {}

template <class Arguments>
const Arguments& read_anew(const Arguments& arguments) {
  return arguments;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

template <class T>
void pin(T& /*value*/) {}

inline u32 permute_bytes(u32 low, u32 high, u32 indices) {
  const u64 bytes = u64{high} << 32 | low;
  const auto pick = [&](u32 at) {
    return static_cast<u32>(bytes >> (indices >> at & 7) * 8 & 0xFF) << at;
  };
  return pick(0) | pick(8) | pick(16) | pick(24);
}

template <class T>
u32 pack_pair(f32 low, f32 high) {
  return rounded_bits<T>(low) | rounded_bits<T>(high) << 16;
}

inline u32 scale_fp16_pair(u32 pair, f32 factor) {
  const auto halves = bit_cast<Vector<fp16, 2>>(pair);
  return pack_pair<fp16>(to_f32(halves[0]) * factor, to_f32(halves[1]) * factor);
}

#if defined(PYHIP_AOT_HAS_FP4)
inline u32 convert_to_fp4(const Chunk& values, u32 scale) {
  return machine->convert_to_fp4(&values, scale);
}
#endif

template <class Config, class Kernel>
void run_lane(const void* argument_bytes, sim_abi::Machine* lane_machine) {
  machine = lane_machine;
  typename Config::Arguments arguments{};
  __builtin_memcpy(&arguments, argument_bytes, sizeof(arguments));
  Kernel::run(arguments, *static_cast<typename Kernel::Shared*>(lane_machine->shared));
}

}  // namespace pyhip_aot::device

#define PYHIP_AOT_KERNEL(name, Config, Kernel)                                       \
  extern "C" __attribute__((visibility("default")))                                  \
  const pyhip_aot::sim_abi::KernelInfo name##_info = {                               \
      sizeof(Config::Arguments), pyhip_aot::device::shared_bytes_of<Kernel::Shared>, \
      Config::threads, PYHIP_AOT_TARGET_NAME, pyhip_aot::sim_abi::abi_version};      \
  extern "C" __attribute__((visibility("default"))) void name(                       \
      const void* arguments, pyhip_aot::sim_abi::Machine* machine) {                 \
    pyhip_aot::device::run_lane<Config, Kernel>(arguments, machine);                 \
  }
