#include "simulator/source/block.h"

#include <algorithm>
#include <bit>

#include "simulator/matrix_unit.h"

namespace pyhip_aot::simulator::source {
namespace {

// Then the other waves get a turn, since this one may be spinning until they write something.
constexpr int kStepsInATurn = 1024;

bool has_lane(uint64_t lanes, size_t lane) { return (lanes >> lane & 1) != 0; }

}  // namespace

std::string Block::Lane::whereabouts() const {
  static constexpr std::array kPlaces = {"runs",
                                         "is in a loop",
                                         "is at a wave barrier",
                                         "is at a shuffle or vote",
                                         "is at a matrix instruction",
                                         "is at a barrier",
                                         "has ended"};
  return runtime::concat(kPlaces.at(static_cast<size_t>(stop)),
                         line == 0 ? "" : runtime::concat(" on line ", line));
}

Block::Block(const Architecture& architecture, const Kernel& kernel,
             const runtime::KernelLaunch& launch, Stacks& stacks, Counters& counters)
    : architecture_(architecture),
      kernel_(kernel),
      launch_(launch),
      stacks_(stacks),
      counters_(counters),
      wave_size_(architecture.wave_size),
      is_lockstep_(architecture.generation < Generation::kAmpere),
      memory_(launch, wave_size_, architecture.lds_bytes + SharedVariables::kGapsBytes, counters),
      variables_(launch.dynamic_shared_bytes, architecture.lds_bytes),
      lanes_(launch.threads) {}

void Block::run(std::array<uint32_t, 3> block) {
  block_ = block;
  ++counters_.blocks;
  memory_.restart();
  for (int thread = 0; Lane& lane : lanes_) {
    void* stack_top = stacks_.top(thread++);
    lane.context = Fibers::start<Block, &Block::run_lane>(stack_top);
    lane.stack_top = reinterpret_cast<uintptr_t>(stack_top);
    lane.place.assign(1, 0);
    lane.last_access.clear();
    lane.stop = Stop::kNone;
  }
  const Current current(*this);
  try {
    for (bool goes_on = true; goes_on;) {
      goes_on = false;
      for (int first = 0; first < std::ssize(lanes_); first += wave_size_)
        goes_on |= run_wave(first);
      goes_on = goes_on || pass_barrier();
    }
  } catch (const Fault& cause) {
    fail_launch(launch_.symbol, block_, running_, wave_size_, cause);
  }
}

void Block::run_lane() {
  kernel_.source_entry(launch_.arguments.data(), &hooks());
  stop_at(Stop::kEnd, 0);
}

void Block::stop_at(Stop stop, int line, uint64_t mask, int detail, void* payload) {
  Lane& lane = lanes_[running_];
  std::tie(lane.stop, lane.line, lane.mask, lane.detail, lane.payload) =
      std::tuple(stop, line, mask, detail, payload);
  fibers_.suspend();
}

// False once each of its lanes has ended or is at a barrier.
bool Block::run_wave(int first) {
  const std::span<Lane> wave =
      std::span(lanes_).subspan(first, std::min<size_t>(wave_size_, lanes_.size() - first));
  for (int step = 0; step < kStepsInATurn; ++step) {
    for (running_ = first; Lane& lane : wave) {
      if (lane.stop == Stop::kNone) fibers_.resume(lane.context, this);
      ++running_;
    }
    accesses_.flush(architecture_, counters_);
    const uint64_t group = next_group(first, wave);
    if (group == 0) return false;
    perform(first, wave, group);
  }
  return true;
}

// The lanes that stand earliest in the code, with any that their mask names.
uint64_t Block::next_group(int first, std::span<const Lane> wave) {
  const Lane* leader = nullptr;
  for (const Lane& lane : wave) {
    if (lane.stop < Stop::kBarrier && (leader == nullptr || lane.place < leader->place))
      leader = &lane;
  }
  if (leader == nullptr) return 0;
  running_ = first + static_cast<int>(leader - wave.data());
  if (leader->mask != 0 && !has_lane(leader->mask, running_ - first))
    fault("bad mask: this lane ", leader->whereabouts(), " whose mask leaves it out");
  uint64_t group = 0;
  for (size_t i = 0; i < wave.size(); ++i) {
    const bool is_alike = wave[i].stop == leader->stop && wave[i].mask == leader->mask;
    const bool is_named = has_lane(leader->mask, i) && wave[i].stop != Stop::kEnd;
    if (is_named && !is_alike) {
      fault("divergent shuffle: this lane ", leader->whereabouts(), " whose mask names lane ", i,
            ", which ", wave[i].whereabouts());
    }
    if (is_named || (is_alike && leader->mask == 0 && wave[i].place == leader->place))
      group |= uint64_t{1} << i;
  }
  return group;
}

void Block::perform(int first, std::span<Lane> wave, uint64_t group) {
  const Lane& leader = wave[std::countr_zero(group)];
  if (leader.stop == Stop::kWaveBarrier) memory_.ordering.wave_barrier(first);
  if (leader.stop == Stop::kExchange) exchange(wave, group);
  if (leader.stop == Stop::kMatrix) {
    if (std::popcount(group) != wave_size_)
      fault("divergent matrix instruction: line ", leader.line, " needs a whole wave");
    std::vector<const sim_abi::Matrix*> registers;
    for (const Lane& lane : wave) registers.push_back(static_cast<sim_abi::Matrix*>(lane.payload));
    run_matrix_instruction(architecture_, leader.detail, registers);
    ++counters_.matrix_instructions;
  }
  for (size_t i = 0; i < wave.size(); ++i) {
    if (has_lane(group, i)) wave[i].stop = Stop::kNone;
  }
}

void Block::exchange(std::span<const Lane> wave, uint64_t group) const {
  const auto of = [&](size_t lane) -> sim_abi::Exchange& {
    return *static_cast<sim_abi::Exchange*>(wave[lane].payload);
  };
  // AMD's absent lanes give 0. NVIDIA's give anything, so here a NaN.
  const uint64_t absent = is_lockstep_ ? 0 : UINT64_MAX;
  uint64_t nonzero = 0;
  for (size_t i = 0; i < wave.size(); ++i) {
    if (has_lane(group, i) && of(i).value != 0) nonzero |= uint64_t{1} << i;
  }
  for (size_t i = 0; i < wave.size(); ++i) {
    if (!has_lane(group, i)) continue;
    const auto from = static_cast<size_t>(of(i).from_lane);
    of(i).result = from < wave.size() && has_lane(group, from) ? of(from).value : absent;
    of(i).active = group;
    of(i).nonzero = nonzero;
  }
}

// A thread may return before a barrier, but not go round it. False if all have ended.
bool Block::pass_barrier() {
  const auto waiting = std::ranges::find(lanes_, Stop::kBarrier, &Lane::stop);
  if (waiting == lanes_.end()) return false;
  const Lane* kin = &*waiting;  // the first of its wave to wait
  votes_ = 0;
  for (running_ = 0; running_ < std::ssize(lanes_); ++running_) {
    const Lane& lane = lanes_[running_];
    const bool is_waiting = lane.stop == Stop::kBarrier;
    // Waves may meet at different barriers of the source, as on the hardware.
    if (is_waiting && (kin - lanes_.data()) / wave_size_ != running_ / wave_size_) kin = &lane;
    if (is_waiting ? lane.place != kin->place : lane.last_access > kin->place) {
      fault("divergent barrier: this thread ", lane.whereabouts(), ", and thread ",
            kin - lanes_.data(), " ", kin->whereabouts());
    }
    if (is_waiting) votes_ += lane.detail;
  }
  Ordering::Clock all;
  for (int first = 0; first < std::ssize(lanes_); first += wave_size_)
    memory_.ordering.release(first, all);
  for (int first = 0; first < std::ssize(lanes_); first += wave_size_)
    memory_.ordering.acquire(first, all);
  for (Lane& lane : lanes_) {
    if (lane.stop == Stop::kBarrier) lane.stop = Stop::kNone;
  }
  ++counters_.barriers;
  return true;
}

}  // namespace pyhip_aot::simulator::source
