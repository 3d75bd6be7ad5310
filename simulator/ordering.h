// What each wave of a cluster is sure to see, as vector clocks.
//
// An agent is a wave, or something that acts on its own, such as the copies that end on one
// mbarrier. A wave sees what another agent did only through a chain of releases and acquires, so
// the answer holds whatever order the simulator ran them in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace pyhip_aot::simulator {

// When a thread did something, by its own agent's time. Threads count through the whole cluster.
struct Stamp {
  uint32_t time = 0;
  int32_t thread = 0;

  bool operator==(const Stamp&) const = default;
};

class Ordering {
 public:
  // For each agent, the time before which all its acts are seen.
  using Clock = std::vector<uint32_t>;

  Ordering(int waves, int wave_size);

  void restart();

  // A thread of a new agent, which lasts until restart().
  int add_agent();

  Stamp now(int thread) const { return {times_[agent_of(thread)], thread}; }
  Stamp tick(int thread) { return {++times_[agent_of(thread)], thread}; }

  const Clock& seen_by(int thread) const { return clocks_[agent_of(thread)]; }

  bool holds(const Clock& clock, Stamp act) const {
    const size_t agent = agent_of(act.thread);
    return agent < clock.size() && act.time < clock[agent];
  }

  bool sees(int thread, Stamp act) const {
    return act.thread == thread || holds(seen_by(thread), act);
  }

  // The lanes of a wave see each other's acts only after this.
  void wave_barrier(int thread);

  // Adds what the thread's agent has done and seen to `clock`.
  void release(int thread, Clock& clock);
  void acquire(int thread, const Clock& clock);

 private:
  size_t agent_of(int thread) const { return static_cast<size_t>(thread) >> wave_bits_; }

  int wave_bits_;
  std::vector<uint32_t> times_;  // of each agent
  std::vector<Clock> clocks_;    // of each wave
};

}  // namespace pyhip_aot::simulator
