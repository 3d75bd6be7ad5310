#include "simulator/ordering.h"

#include <algorithm>
#include <bit>

namespace pyhip_aot::simulator {
namespace {

void join(Ordering::Clock& into, const Ordering::Clock& from) {
  if (into.size() < from.size()) into.resize(from.size());
  for (size_t i = 0; i < from.size(); ++i) into[i] = std::max(into[i], from[i]);
}

}  // namespace

Ordering::Ordering(int waves, int wave_size)
    : wave_bits_(std::countr_zero(static_cast<unsigned>(wave_size))), clocks_(waves) {
  restart();
}

void Ordering::restart() {
  times_.assign(clocks_.size(), 0);
  for (Clock& clock : clocks_) clock.assign(clocks_.size(), 0);
}

int Ordering::add_agent() {
  times_.push_back(0);
  return static_cast<int>(times_.size() - 1) << wave_bits_;
}

void Ordering::wave_barrier(int thread) {
  clocks_[agent_of(thread)][agent_of(thread)] = tick(thread).time;
}

void Ordering::release(int thread, Clock& clock) {
  const size_t agent = agent_of(thread);
  if (agent < clocks_.size()) join(clock, clocks_[agent]);
  if (clock.size() <= agent) clock.resize(agent + 1);
  clock[agent] = tick(thread).time;
}

void Ordering::acquire(int thread, const Clock& clock) { join(clocks_[agent_of(thread)], clock); }

}  // namespace pyhip_aot::simulator
