#include "simulator/runner.h"

#include <algorithm>
#include <cstring>

#include "simulator/formats.h"
#include "simulator/matrix_unit.h"

namespace pyhip_aot::simulator {
namespace {

using sim_abi::Collective;

constexpr uint64_t kWindowBytes = 0x7FFFFFFF;

// A copy narrower than a word still takes one.
uint32_t slot_bytes(uint32_t lane_bytes) { return std::max(lane_bytes, 4U); }

const char* name_of(Collective kind) {
  static constexpr std::array kNames = {"barrier",
                                        "wave barrier",
                                        "shuffle",
                                        "copy",
                                        "matrix instruction",
                                        "matrix move",
                                        "named barrier",
                                        "cluster arrival",
                                        "cluster barrier",
                                        "wgmma_begin()",
                                        "wgmma",
                                        "wgmma_commit()",
                                        "wgmma_wait()",
                                        "use of tensor memory"};
  return kNames.at(static_cast<size_t>(kind));
}

template <class Payload, class Lanes>
std::array<const Payload*, kMaxWaveSize> payloads_of(const Lanes& lanes) {
  std::array<const Payload*, kMaxWaveSize> payloads{};
  for (size_t i = 0; i < lanes.size(); ++i) payloads[i] = static_cast<Payload*>(lanes[i].payload);
  return payloads;
}

}  // namespace

bool Runner::Lane::can_run() const {
  return state == State::kReady || (state == State::kWaiting && awaited->phase() != detail);
}

bool Runner::Lane::agrees_with(const Lane& other) const {
  if (state != other.state) return false;
  return state == State::kEnded ||
         (kind == other.kind && detail == other.detail && line == other.line);
}

std::string Runner::Lane::whereabouts() const {
  if (state == State::kEnded) return "has ended";
  if (state == State::kWaiting) return "waits for " + awaited->describe();
  return runtime::concat("is at a ", name_of(kind),
                         line == 0 ? "" : runtime::concat(" on line ", line));
}

template <class Check>
void Runner::guarded(Machine* machine, const Check& check) {
  auto& self = *static_cast<Runner*>(machine);
  self.fibers_.guard([&] { check(self); });
}

Runner::Runner(const Architecture& architecture, const Kernel& kernel,
               const runtime::KernelLaunch& launch, Stacks& stacks, Counters& counters)
    : Machine{},
      architecture_(architecture),
      kernel_(kernel),
      launch_(launch),
      stacks_(stacks),
      counters_(counters),
      wave_size_(architecture.wave_size),
      memory_(launch, wave_size_, kernel.info.shared_bytes, counters),
      lanes_(static_cast<size_t>(memory_.blocks) * memory_.block_threads),
      waves_(lanes_.size() / wave_size_) {
  blocks_in_cluster = static_cast<int>(launch.cluster[0] * launch.cluster[1] * launch.cluster[2]);
  clusters_in_x = static_cast<int>(launch.grid[0] / launch.cluster[0]);
  convert_to_fp4 = simulator::convert_to_fp4;
  check_global = [](Machine* machine, const void* address, unsigned bytes, unsigned alignment,
                    bool write) {
    guarded(machine, [&](Runner& self) {
      self.memory_.touch_global(self.running_, address, bytes, alignment, write);
    });
  };
  check_window = [](Machine* machine, const void* base, unsigned offset, unsigned bytes) {
    guarded(machine, [&](Runner& self) { self.touch_window(base, offset, bytes); });
  };
  check_shared = [](Machine* machine, const void* address, unsigned bytes, bool write) {
    guarded(machine, [&](Runner& self) { self.touch_shared(address, bytes, write); });
  };
  check_shared_update = [](Machine* machine, const void* address, unsigned bytes) {
    guarded(machine, [&](Runner& self) {
      Lds& lds = self.memory_.lds[self.cluster_rank];
      lds.update_atomically(self.running_, lds.offset_of(address, bytes), bytes);
    });
  };
  collective = [](Machine* machine, Collective kind, int detail, int line, void* payload) {
    auto& self = *static_cast<Runner*>(machine);
    self.lanes_[self.running_] = {nullptr, Lane::State::kAtCollective, kind, detail, line, payload};
    self.yield();
  };
  execute = [](Machine* machine, const sim_abi::Instruction& instruction) {
    guarded(machine, [&](Runner& self) {
      while (const hopper::MBarrier* open =
                 self.hopper_unit().execute(self.running_, instruction)) {
        self.lanes_[self.running_] = {
            .state = Lane::State::kWaiting, .detail = open->phase(), .awaited = open};
        self.yield();
      }
    });
  };
  execute_tensor = [](Machine* machine, const sim_abi::TensorInstruction& instruction) {
    guarded(machine, [&](Runner& self) {
      self.blackwell_unit().execute(self.running_, instruction);
      self.counters_.matrix_instructions +=
          static_cast<int>(instruction.operation == sim_abi::TensorOperation::kMultiply);
    });
  };
}

void Runner::run(std::array<uint32_t, 3> first_block) {
  first_block_ = first_block;
  cluster_x = static_cast<int>(first_block[0] / launch_.cluster[0]);
  counters_.blocks += memory_.blocks;
  memory_.restart();
  if (architecture_.generation == Generation::kHopper) hopper_.emplace(memory_);
  if (architecture_.has_tcgen05) blackwell_.emplace(memory_, hopper_unit());
  gates_.assign(static_cast<size_t>(memory_.blocks) * kBlockGates + 1, {});
  for (int first = 0; Wave& wave : waves_) {
    const int rest = static_cast<int>(launch_.threads) - first % memory_.block_threads;
    wave = {first, std::span(lanes_).subspan(first, std::min(rest, wave_size_))};
    for (int i = first; Lane& lane : wave.lanes) {
      lane = {Fibers::start<Runner, &Runner::run_lane>(stacks_.top(i++))};
    }
    first += wave_size_;
  }
  try {
    run_waves();
  } catch (const Fault& cause) {
    fail_launch(launch_.symbol, block, thread, wave_size_, cause);
  }
}

void Runner::run_lane() {
  kernel_.entry(launch_.arguments.data(), this);
  lanes_[running_].state = Lane::State::kEnded;
  yield();
}

// Turns to the wave's first lane from `first` on that can run, if there is one.
bool Runner::turn_to_ready_lane(int first) {
  for (int next = first; next < wave_end_; ++next) {
    if (!lanes_[next].can_run()) continue;
    thread += next - std::exchange(running_, next);
    return true;
  }
  return false;
}

void Runner::yield() {
  if (!turn_to_ready_lane(running_ + 1)) return fibers_.suspend();
  fibers_.pass_to(lanes_[running_].context);
}

// Sets what device code sees as its position.
void Runner::turn_to(int cluster_thread) {
  running_ = cluster_thread;
  cluster_rank = memory_.rank_of(cluster_thread);
  thread = cluster_thread - cluster_rank * memory_.block_threads;
  shared = memory_.lds[cluster_rank].base();
  for (int axis = 0, rest = cluster_rank; axis < 3; ++axis) {
    const auto blocks = static_cast<int>(launch_.cluster[axis]);
    block[axis] = static_cast<int>(first_block_[axis]) + rest % blocks;
    rest /= blocks;
  }
}

void Runner::run_waves() {
  for (bool moved = true; moved;) {
    moved = false;
    for (Wave& wave : waves_) moved |= run_wave(wave);
  }
  if (!std::ranges::all_of(waves_, &Wave::ended)) report_stall();
  if (hopper_) hopper_->check_ended_cluster();
  if (blackwell_) blackwell_->check_ended_cluster();
}

void Runner::report_stall() {
  const Wave& stalled = *std::ranges::find(waves_, false, &Wave::ended);
  const auto waiting = std::ranges::find(stalled.lanes, Lane::State::kWaiting, &Lane::state);
  const Lane& lane = waiting == stalled.lanes.end() ? stalled.lanes[0] : *waiting;
  for (const Wave& wave : waves_) {
    if (!wave.ended || stalled.gate != &gate_of(wave, 0)) continue;
    turn_to(wave.first_thread);
    fault("divergent barrier: this wave has ended, and wave ",
          stalled.first_thread % memory_.block_threads / wave_size_, " ", lane.whereabouts());
  }
  turn_to(static_cast<int>(&lane - lanes_.data()));
  fault("deadlock: this lane ", lane.whereabouts(), ", and no wave can go on");
}

// Until the wave ends or has to wait. False if it could do nothing.
bool Runner::run_wave(Wave& wave) {
  for (bool moved = false;; moved = true) {
    if (wave.ended || (wave.gate != nullptr && wave.gate->openings < wave.opening)) return moved;
    if (wave.gate != nullptr) {
      memory_.ordering.acquire(wave.first_thread, std::exchange(wave.gate, nullptr)->released);
    }
    if (!run_lanes(wave)) return moved;
    if (std::ranges::count(wave.lanes, Lane::State::kWaiting, &Lane::state) == 0) perform(wave);
    // The last to arrive yields too, so that waves leave a barrier in order.
    if (wave.gate != nullptr) return true;
  }
}

// Runs each lane that can to its next collective operation, wait or end.
bool Runner::run_lanes(Wave& wave) {
  turn_to(wave.first_thread);
  wave_end_ = running_ + static_cast<int>(wave.lanes.size());
  const bool moved = turn_to_ready_lane(running_);
  if (moved) fibers_.resume(lanes_[running_].context, this);
  accesses_.flush(architecture_, counters_);
  return moved;
}

void Runner::perform(Wave& wave) {
  const Lane& first = wave.lanes[0];
  for (const Lane& lane : wave.lanes) {
    if (lane.agrees_with(first)) continue;
    const bool own = first.state == Lane::State::kEnded ||
                     (lane.state != Lane::State::kEnded && lane.kind == Collective::kBarrier);
    turn_to(static_cast<int>(&lane - lanes_.data()));
    fault("divergent ", name_of(own ? lane.kind : first.kind), ": this lane ", lane.whereabouts(),
          ", and lane 0 ", first.whereabouts());
  }
  turn_to(wave.first_thread);
  if (first.state == Lane::State::kEnded) {
    if (!wave.copies.empty()) fault("missing wait: the wave ends with a copy to LDS in flight");
    if (hopper_) hopper_->check_ended_wave(running_);
    wave.ended = true;
    return;
  }
  switch (first.kind) {
    case Collective::kBarrier:
      // Waves may meet at different barriers of the source, as on the hardware.
      if (first.detail >= 0) land_copies(wave, first.detail);
      wave.gate = &gate_of(wave, 0);
      wave.opening = arrive(wave, gate_of(wave, 0), memory_.block_threads / wave_size_);
      counters_.barriers += static_cast<int>(thread == 0);
      break;
    case Collective::kNamedBarrier:
      named_barrier(wave);
      break;
    case Collective::kClusterArrive:
      wave.cluster_opening = arrive(wave, gates_.back(), static_cast<int>(waves_.size()));
      break;
    case Collective::kClusterWait:
      if (wave.cluster_opening == 0) fault("cluster_wait() follows no cluster_arrive()");
      wave.gate = &gates_.back();
      wave.opening = std::exchange(wave.cluster_opening, 0);
      break;
    case Collective::kWaveBarrier:
      memory_.ordering.wave_barrier(running_);
      break;
    case Collective::kShuffle:
      shuffle(wave);
      break;
    case Collective::kShare:
      for (size_t i = 0; i < wave.lanes.size(); ++i) {
        const sim_abi::ShareCell own = static_cast<sim_abi::Share*>(wave.lanes[i].payload)->own;
        for (Lane& lane : wave.lanes) static_cast<sim_abi::Share*>(lane.payload)->all[i] = own;
      }
      break;
    case Collective::kCopy:
      start_copy(wave);
      break;
    case Collective::kMatrix:
      multiply(wave);
      break;
    case Collective::kWgmma:
      ++counters_.matrix_instructions;
      [[fallthrough]];
    case Collective::kWgmmaBegin:
    case Collective::kWgmmaCommit:
    case Collective::kWgmmaWait:
      hopper_unit().perform(running_, first.kind, first.detail,
                            payloads_of<sim_abi::Wgmma>(wave.lanes));
      break;
    case Collective::kTensor: {
      const auto lanes = payloads_of<sim_abi::TensorInstruction>(wave.lanes);
      blackwell_unit().perform(running_, std::span(lanes).first(wave.lanes.size()));
      break;
    }
  }
  for (Lane& lane : wave.lanes) lane.state = Lane::State::kReady;
}

Runner::Gate& Runner::gate_of(const Wave& wave, int number) {
  return gates_[memory_.rank_of(wave.first_thread) * kBlockGates + number];
}

// Gives the opening that this arrival counts for.
int Runner::arrive(const Wave& wave, Gate& gate, int waves) {
  memory_.ordering.release(wave.first_thread, gate.gathered);
  if (++gate.arrivals < waves) return gate.openings + 1;
  gate.arrivals = 0;
  gate.released = gate.gathered;
  return ++gate.openings;
}

void Runner::named_barrier(Wave& wave) {
  const auto& named = *static_cast<const sim_abi::NamedBarrier*>(wave.lanes[0].payload);
  if (named.number < 1 || named.number >= kBlockGates || named.threads % wave_size_ != 0) {
    fault("there is no named barrier ", named.number, " for ", named.threads, " threads");
  }
  wave.opening = arrive(wave, gate_of(wave, named.number), named.threads / wave_size_);
  if (named.waits) wave.gate = &gate_of(wave, named.number);
}

hopper::Unit& Runner::hopper_unit() {
  if (!hopper_) fault(architecture_.target, " lacks Hopper's instructions");
  return *hopper_;
}

blackwell::Unit& Runner::blackwell_unit() {
  if (!blackwell_) fault(architecture_.target, " lacks tcgen05");
  return *blackwell_;
}

void Runner::touch_window(const void* base, uint32_t offset, uint32_t bytes) {
  if (uint64_t{offset} + bytes > kWindowBytes) {
    fault("buffer offset ", offset, " is past 2 GiB, where the hardware reads zeros");
  }
  memory_.touch_global(running_, static_cast<const std::byte*>(base) + offset, bytes, bytes, false);
}

void Runner::touch_shared(const void* address, uint32_t bytes, bool write) {
  if (bytes > 16 || (bytes & (bytes - 1)) != 0) fault("no LDS access has ", bytes, " bytes");
  Lds& lds = memory_.lds[cluster_rank];
  const uint32_t offset = lds.offset_of(address, bytes);
  if (write) {
    lds.write(running_, offset, bytes);
  } else {
    lds.read(running_, offset, bytes);
  }
  accesses_.record(thread & (wave_size_ - 1), offset, bytes, write);
}

void Runner::shuffle(const Wave& wave) {
  for (const Lane& lane : wave.lanes) {
    auto& own = *static_cast<sim_abi::Shuffle*>(lane.payload);
    const auto source = static_cast<size_t>(own.from_lane);
    if (source >= wave.lanes.size())
      fault("shuffle from lane ", own.from_lane, ", which does not exist");
    own.result = static_cast<const sim_abi::Shuffle*>(wave.lanes[source].payload)->value;
    ++thread;
  }
}

void Runner::multiply(const Wave& wave) {
  if (std::ssize(wave.lanes) != wave_size_) fault("a matrix instruction needs a whole wave");
  const auto registers = payloads_of<sim_abi::Matrix>(wave.lanes);
  run_matrix_instruction(architecture_, wave.lanes[0].detail,
                         std::span(registers).first(wave_size_));
  ++counters_.matrix_instructions;
}

void Runner::start_copy(Wave& wave) {
  Lds& lds = memory_.lds[cluster_rank];
  const auto copies = payloads_of<sim_abi::Copy>(wave.lanes);
  const auto bytes = static_cast<uint32_t>(wave.lanes[0].detail);
  const uint32_t slot = slot_bytes(bytes);
  auto* destination = static_cast<std::byte*>(copies[0]->destination);
  PendingCopy& pending = wave.copies.emplace_back();
  pending.offset = lds.offset_of(destination, slot);
  pending.lane_bytes = bytes;
  for (size_t i = 0; i < wave.lanes.size(); ++i, ++running_, ++thread) {
    const sim_abi::Copy& copy = *copies[i];
    if (copy.destination != destination) fault("a copy to LDS has one destination for the wave");
    lds.start_copy(running_, lds.offset_of(destination + i * slot, slot), slot);
    if (!copy.wanted) continue;
    touch_window(copy.base, copy.offset, bytes);
    std::memcpy(pending.data[i].data(), static_cast<const std::byte*>(copy.base) + copy.offset,
                bytes);
  }
}

void Runner::land_copies(Wave& wave, size_t in_flight) {
  for (; wave.copies.size() > in_flight; wave.copies.pop_front()) {
    const PendingCopy& copy = wave.copies.front();
    const uint32_t slot = slot_bytes(copy.lane_bytes);
    for (uint32_t i = 0; i < wave.lanes.size(); ++i) {
      memory_.lds[cluster_rank].land_copy(copy.offset + i * slot, slot, copy.data[i].data(),
                                          copy.lane_bytes);
    }
  }
}

}  // namespace pyhip_aot::simulator
