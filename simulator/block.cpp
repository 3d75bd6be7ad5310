#include "simulator/block.h"

#include <algorithm>
#include <cstring>

#include "simulator/fault.h"
#include "simulator/formats.h"
#include "simulator/matrix_unit.h"

namespace pyhip_aot::simulator {
namespace {

namespace fibers = boost::context::detail;
using sim_abi::Collective;

constexpr uint64_t kWindowBytes = 0x7FFFFFFF;

// A copy narrower than a word still takes one.
uint32_t slot_bytes(uint32_t lane_bytes) { return std::max(lane_bytes, 4U); }

const char* name_of(Collective kind) {
  switch (kind) {
    case Collective::kBarrier:
      return "barrier";
    case Collective::kWaveBarrier:
      return "wave barrier";
    case Collective::kShuffle:
      return "shuffle";
    case Collective::kCopy:
      return "copy";
    case Collective::kMatrix:
      return "matrix instruction";
  }
  return "operation";
}

}  // namespace

bool BlockRunner::Lane::agrees_with(const Lane& other) const {
  if (ended || other.ended) return ended == other.ended;
  return kind == other.kind && detail == other.detail && line == other.line;
}

std::string BlockRunner::Lane::whereabouts() const {
  if (ended) return "has ended";
  return runtime::concat("is at a ", name_of(kind),
                         line == 0 ? "" : runtime::concat(" on line ", line));
}

// An exception must not unwind into the kernel, so it is carried over to the scheduler's stack.
template <class Check>
void BlockRunner::guarded(Machine* machine, const Check& check) {
  auto& self = *static_cast<BlockRunner*>(machine);
  try {
    check(self);
    return;
  } catch (...) {
    self.failure_ = std::current_exception();
  }
  self.suspend();
}

BlockRunner::BlockRunner(const Architecture& architecture, const Kernel& kernel,
                         const runtime::KernelLaunch& launch, Stacks& stacks, Counters& counters)
    : Machine{},
      architecture_(architecture),
      kernel_(kernel),
      launch_(launch),
      stacks_(stacks),
      counters_(counters),
      wave_size_(architecture.wave_size),
      waves_(static_cast<int>(launch.threads + wave_size_ - 1) / wave_size_),
      global_(launch.regions),
      lds_(kernel.info.shared_bytes, waves_, wave_size_),
      lanes_(launch.threads),
      copies_(waves_) {
  shared = lds_.base();
  convert_to_fp4 = simulator::convert_to_fp4;
  check_global = [](Machine* machine, const void* address, unsigned bytes, unsigned alignment,
                    bool write) {
    guarded(machine,
            [&](BlockRunner& self) { self.touch_global(address, bytes, alignment, write); });
  };
  check_window = [](Machine* machine, const void* base, unsigned offset, unsigned bytes) {
    guarded(machine, [&](BlockRunner& self) { self.touch_window(base, offset, bytes); });
  };
  check_shared = [](Machine* machine, const void* address, unsigned bytes, bool write) {
    guarded(machine, [&](BlockRunner& self) { self.touch_shared(address, bytes, write); });
  };
  collective = [](Machine* machine, Collective kind, int detail, int line, void* payload) {
    auto& self = *static_cast<BlockRunner*>(machine);
    self.lanes_[self.thread] = {nullptr, false, kind, detail, line, payload};
    self.suspend();
  };
}

void BlockRunner::run(int x, int y, int z) {
  block[0] = x;
  block[1] = y;
  block[2] = z;
  ++counters_.blocks;
  lds_.start_block();
  for (int i = 0; Lane& lane : lanes_) {
    lane = {fibers::make_fcontext(stacks_.top(i++), Stacks::kBytes, start_lane)};
  }
  try {
    run_waves();
  } catch (const Fault& cause) {
    runtime::fail(PYHIP_AOT_DRIVER_ERROR, "kernel ", launch_.symbol, ", block (", x, ", ", y, ", ",
                  z, "), thread ", thread, " (wave ", thread / wave_size_, ", lane ",
                  thread % wave_size_, "): ", cause.what());
  }
}

void BlockRunner::start_lane(fibers::transfer_t from) {
  auto& self = *static_cast<BlockRunner*>(from.data);
  self.scheduler_ = from.fctx;
  self.kernel_.entry(self.launch_.arguments.data(), &self);
  self.lanes_[self.thread].ended = true;
  self.suspend();
}

void BlockRunner::suspend() { scheduler_ = fibers::jump_fcontext(scheduler_, nullptr).fctx; }

void BlockRunner::resume(int lane_thread) {
  thread = lane_thread;
  const Context context = fibers::jump_fcontext(lanes_[lane_thread].context, this).fctx;
  lanes_[lane_thread].context = context;
  if (failure_) std::rethrow_exception(failure_);
}

std::span<BlockRunner::Lane> BlockRunner::lanes_of(int wave) {
  const std::span<Lane> rest = std::span(lanes_).subspan(static_cast<size_t>(wave) * wave_size_);
  return rest.first(std::min<size_t>(rest.size(), wave_size_));
}

void BlockRunner::run_waves() {
  while (true) {
    for (int wave = 0; wave < waves_; ++wave) {
      run_wave(wave);
      // Waves may meet at different barriers of the source, as on the hardware.
      if (lanes_[thread].ended != lanes_[0].ended) {
        fault("divergent barrier: this wave ", lanes_[thread].whereabouts(), ", and wave 0 ",
              lanes_[0].whereabouts());
      }
    }
    if (lanes_[0].ended) return;
    ++counters_.barriers;
    lds_.block_barrier();
  }
}

// Until the wave ends or reaches a barrier.
void BlockRunner::run_wave(int wave) {
  const Lane& first = lanes_of(wave).front();
  while (true) {
    meet(wave);
    if (first.ended) {
      if (!copies_[wave].empty()) fault("missing wait: the wave ends with a copy to LDS in flight");
      return;
    }
    switch (first.kind) {
      case Collective::kBarrier:
        if (first.detail >= 0) land_copies(wave, first.detail);
        return;
      case Collective::kWaveBarrier:
        lds_.wave_barrier(wave);
        break;
      case Collective::kShuffle:
        shuffle(wave);
        break;
      case Collective::kCopy:
        start_copy(wave);
        break;
      case Collective::kMatrix:
        multiply(wave);
        break;
    }
  }
}

// Runs each lane to its next collective operation, which must be the same for all.
void BlockRunner::meet(int wave) {
  const std::span<Lane> lanes = lanes_of(wave);
  for (int i = wave * wave_size_; const Lane& lane : lanes) {
    resume(i++);
    if (!lane.agrees_with(lanes[0])) {
      const bool own = lanes[0].ended || (!lane.ended && lane.kind == Collective::kBarrier);
      fault("divergent ", name_of(own ? lane.kind : lanes[0].kind), ": this lane ",
            lane.whereabouts(), ", and lane 0 ", lanes[0].whereabouts());
    }
  }
  thread = wave * wave_size_;
  accesses_.flush(architecture_, counters_);
}

void BlockRunner::touch_global(const void* address, uint32_t bytes, uint32_t alignment,
                               bool write) {
  global_.check(address, bytes, write);
  if ((reinterpret_cast<uintptr_t>(address) & (alignment - 1)) != 0) {
    fault("misaligned global ", write ? "write" : "read", " of ", bytes, " bytes");
  }
  (write ? counters_.global_bytes_written : counters_.global_bytes_read) += bytes;
}

void BlockRunner::touch_window(const void* base, uint32_t offset, uint32_t bytes) {
  if (uint64_t{offset} + bytes > kWindowBytes) {
    fault("buffer offset ", offset, " is past 2 GiB, where the hardware reads zeros");
  }
  touch_global(static_cast<const std::byte*>(base) + offset, bytes, bytes, false);
}

void BlockRunner::touch_shared(const void* address, uint32_t bytes, bool write) {
  if (bytes > 16 || (bytes & (bytes - 1)) != 0) fault("no LDS access has ", bytes, " bytes");
  const uint32_t offset = lds_.offset_of(address, bytes);
  if (write) {
    lds_.write(thread, offset, bytes);
  } else {
    lds_.read(thread, offset, bytes);
  }
  accesses_.record(thread & (wave_size_ - 1), offset, bytes, write);
}

void BlockRunner::shuffle(int wave) {
  const std::span<Lane> lanes = lanes_of(wave);
  for (thread = wave * wave_size_; const Lane& lane : lanes) {
    auto& own = *static_cast<sim_abi::Shuffle*>(lane.payload);
    const auto source = static_cast<size_t>(own.from_lane);
    if (source >= lanes.size())
      fault("shuffle from lane ", own.from_lane, ", which does not exist");
    own.result = static_cast<const sim_abi::Shuffle*>(lanes[source].payload)->value;
    ++thread;
  }
}

void BlockRunner::multiply(int wave) {
  const std::span<Lane> lanes = lanes_of(wave);
  if (std::ssize(lanes) != wave_size_) fault("a matrix instruction needs a whole wave");
  std::array<const sim_abi::Matrix*, kMaxWaveSize> registers{};
  for (size_t i = 0; i < lanes.size(); ++i) {
    registers[i] = static_cast<const sim_abi::Matrix*>(lanes[i].payload);
  }
  run_matrix_instruction(architecture_, lanes[0].detail, std::span(registers).first(lanes.size()));
  ++counters_.matrix_instructions;
}

void BlockRunner::start_copy(int wave) {
  const std::span<Lane> lanes = lanes_of(wave);
  const auto bytes = static_cast<uint32_t>(lanes[0].detail);
  const uint32_t slot = slot_bytes(bytes);
  auto* destination =
      static_cast<std::byte*>(static_cast<const sim_abi::Copy*>(lanes[0].payload)->destination);
  PendingCopy& pending = copies_[wave].emplace_back();
  pending.offset = lds_.offset_of(destination, slot);
  pending.lane_bytes = bytes;
  for (size_t i = 0; i < lanes.size(); ++i) {
    thread = wave * wave_size_ + static_cast<int>(i);
    const auto& copy = *static_cast<const sim_abi::Copy*>(lanes[i].payload);
    if (copy.destination != destination) fault("a copy to LDS has one destination for the wave");
    lds_.start_copy(thread, lds_.offset_of(destination + i * slot, slot), slot);
    if (!copy.wanted) continue;
    touch_window(copy.base, copy.offset, bytes);
    std::memcpy(pending.data[i].data(), static_cast<const std::byte*>(copy.base) + copy.offset,
                bytes);
  }
}

void BlockRunner::land_copies(int wave, size_t in_flight) {
  for (auto& queue = copies_[wave]; queue.size() > in_flight; queue.pop_front()) {
    const PendingCopy& copy = queue.front();
    const uint32_t slot = slot_bytes(copy.lane_bytes);
    for (uint32_t i = 0; i < lanes_of(wave).size(); ++i) {
      lds_.land_copy(copy.offset + i * slot, slot, copy.data[i].data(), copy.lane_bytes);
    }
  }
}

}  // namespace pyhip_aot::simulator
