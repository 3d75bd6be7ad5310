// What a kernel's simulator form and libpyhip_aot_sim.so know of each other. Packages store
// compiled kernels, so any change here but an addition at the end needs a new abi_version.
#pragma once

namespace pyhip_aot::sim_abi {

inline constexpr unsigned abi_version = 1;

// Exported beside each kernel as `<name>_info`. These fields never move.
struct KernelInfo {
  unsigned argument_bytes;
  unsigned shared_bytes;
  unsigned threads;
  char target[20];
  unsigned version;
};

// What the lanes of a wave do together. Each must come with the same kind, detail and line.
enum class Collective : unsigned char {
  kBarrier,  // detail: how many copies may stay in flight, or -1 for all
  kWaveBarrier,
  kShuffle,       // payload: Shuffle
  kCopy,          // payload: Copy; detail: bytes a lane
  kMatrix,        // payload: Matrix; detail: matrix_detail()
  kShare,         // payload: Share
  kNamedBarrier,  // payload: NamedBarrier
  kClusterArrive,
  kClusterWait,
  kWgmmaBegin,
  kWgmma,  // payload: Wgmma
  kWgmmaCommit,
  kWgmmaWait,  // detail: how many batches may stay in flight
  kTensor,     // payload: TensorInstruction; detail: its operation
};

struct Shuffle {
  unsigned value;
  int from_lane;
  unsigned result;
};

struct Copy {
  const void* base;
  unsigned offset;
  bool wanted;
  void* destination;
};

enum class Format : unsigned char { kBf16, kFp16, kScaledFp4, kFp8, kInt8, kScaledFp8 };

// One lane's registers, in the instruction's own order of operands.
struct Matrix {
  const void* a;
  const void* b;
  float* c;
  unsigned a_scale;
  unsigned b_scale;
};

constexpr int matrix_detail(Format format, int size, int operand_bytes) {
  return static_cast<int>(format) << 16 | size << 8 | operand_bytes;
}

struct ShareCell {
  unsigned words[4];
};

// Each lane of a warp gets every lane's cell.
struct Share {
  ShareCell own;
  ShareCell all[32];
};

struct NamedBarrier {
  int number;
  int threads;
  bool waits;
};

struct Operand {
  unsigned long long descriptor;
  bool transposed;

  bool operator==(const Operand&) const = default;
};

struct Wgmma {
  Format format;
  int width;
  float* sums;
  const unsigned* a_registers;  // null if `a` is in shared memory
  Operand a;
  Operand b;
  bool add;
};

// What one thread does alone, on Hopper.
enum class Operation : unsigned char {
  kInitBarrier,  // count: arrivals
  kArrive,       // count: more bytes to expect
  kWait,         // count: the parity
  kLoadBox,      // source: a tensor map
  kLoadRun,      // count: bytes
  kSend,         // source: 16 bytes
  kCopyChunk,    // count: 16, or 0 for zeros
  kArriveAfterCopies,
  kStoreBox,       // source: a tensor map
  kWaitForStores,  // count: how many may stay in flight
  kPublishWrites,
  kWaitForPreviousKernel,
  kCopyWord,  // count: 4
};

// An address in shared memory is an offset, plus for a peer's its rank + 1 at this bit.
inline constexpr unsigned peer_shift = 24;

struct Instruction {
  Operation operation = {};
  unsigned barrier = 0;
  unsigned shared = 0;
  const void* source = nullptr;
  unsigned count = 0;
  unsigned ranks = 0;  // of a multicast, a bit each
  int rank = 0;        // of a box
  int corner[5] = {};
};

// tcgen05, by the names of the PTX ISA. A whole warp does those up to the waits.
enum class TensorOperation : unsigned char {
  kAllocate,  // and give up the permit to
  kDeallocate,
  kLoad16x256,
  kStore16x256,
  kStore16x128,
  kWaitForLoads,
  kWaitForStores,
  kFenceBefore,
  kFenceAfter,
  kMultiply,
  kCopy32x128,
  kCommit,  // in each block of the group
};

enum class TensorKind : unsigned char { kF16, kF8f6f4, kMxf8f6f4, kMxf4, kMxf4nvf4 };

struct TensorProduct {
  TensorKind kind = {};
  unsigned descriptor = 0;
  unsigned long long left = 0;
  unsigned long long right = 0;
  bool has_stored_left = false;  // `left` is then an address in tensor memory
  bool add = false;
  unsigned left_scales = 0;
  unsigned right_scales = 0;
};

struct TensorInstruction {
  TensorOperation operation = {};
  int group = 0;
  unsigned address = 0;
  unsigned shared = 0;  // a barrier, or the place for an allocation's address
  int columns = 0;
  void* registers = nullptr;
  unsigned long long source = 0;  // a copy's descriptor
  TensorProduct product = {};
};

// The running lane's view of the simulator. A call that finds a fault does not return.
struct Machine {
  int thread;
  int block[3];
  void* shared;
  void (*check_global)(Machine*, const void* address, unsigned bytes, unsigned alignment,
                       bool write);
  void (*check_window)(Machine*, const void* base, unsigned offset, unsigned bytes);
  void (*check_shared)(Machine*, const void* address, unsigned bytes, bool write);
  void (*collective)(Machine*, Collective kind, int detail, int line, void* payload);
  unsigned (*convert_to_fp4)(const void* eight_bf16, unsigned scale);
  int cluster_rank;
  int cluster_x;
  int clusters_in_x;
  void (*execute)(Machine*, const Instruction&);
  void (*check_shared_update)(Machine*, const void* address, unsigned bytes);
  int blocks_in_cluster;
  void (*execute_tensor)(Machine*, const TensorInstruction&);
};

using KernelEntry = void(const void* arguments, Machine* machine);

}  // namespace pyhip_aot::sim_abi
