#include "inference/loader.h"

#include <unistd.h>

#include <cmath>
#include <cstring>
#include <future>

#include "tools/support/process.h"
#include "tools/support/text.h"

namespace pyhip_aot::inference {

using namespace tools;

namespace {

constexpr int64_t kStagingBytes = 4 << 20;
constexpr int kMostLanes = 12;

struct Task {
  const Weight* weight;
  int64_t share;
  int64_t shares;
};

std::vector<Task> tasks_of(const Program& program) {
  std::vector<Task> tasks;
  for (const Weight* weight : program.weights()) {
    const auto* experts = std::get_if<ExpertMatrices>(&weight->source);
    const int64_t shares =
        experts == nullptr ? 1 : experts->count + (experts->shared.empty() ? 0 : 1);
    for (int64_t share = 0; share < shares; ++share) tasks.push_back({weight, share, shares});
  }
  // The head is large, and would be left for one lane at the end.
  std::ranges::stable_partition(tasks,
                                [](const Task& task) { return task.weight->name == "head"; });
  return tasks;
}

void write_angles(const Rotation& rotation, int64_t positions, WeightWriter& out) {
  const std::vector<double>& frequencies =
      positions > rotation.longest_short ? rotation.long_frequencies : rotation.frequencies;
  const size_t pairs = frequencies.size();
  std::vector<float> table(positions * 2 * pairs);
  for (int64_t position = 0; position < positions; ++position) {
    for (size_t pair = 0; pair < pairs; ++pair) {
      const double angle = static_cast<double>(position) * frequencies[pair];
      float* const cosine = &table[(position * 2 * pairs) + pair];
      cosine[0] = static_cast<float>(rotation.gain * std::cos(angle));
      cosine[pairs] = static_cast<float>(rotation.gain * std::sin(angle));
    }
  }
  out.append_reals("", table);
}

void run_task(const Task& task, const WeightSource& source, int64_t positions, WeightWriter& out) {
  const auto write = [&]<class Kind>(const Kind& kind) {
    if constexpr (std::is_same_v<Kind, Rotation>) {
      return write_angles(kind, positions, out);  // the table's other rows are never read
    } else if constexpr (std::is_same_v<Kind, Pattern>) {
      out.fill_with("", encoded(kind.numbers, out.dtype("")));
    } else if constexpr (std::is_same_v<Kind, ExpertMatrices>) {
      source.write(kind, task.share, out);
    } else {
      source.write(kind, out);
    }
    out.require_full();
  };
  std::visit(write, task.weight->source);
}

// A terminal has one line rewritten, and a log gets a line now and then.
void show_progress(std::vector<std::future<void>>& lanes, const std::atomic<int64_t>& done,
                   int64_t total) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  const std::chrono::milliseconds pause(is_terminal ? 200 : 3000);
  for (const std::future<void>& lane : lanes) {
    while (lane.wait_for(pause) != std::future_status::ready) {
      const std::string line =
          sprint("loading weights: {:.2f} of {:.2f} GB", static_cast<double>(done) / 1e9,
                 static_cast<double>(total) / 1e9);
      std::fputs((line + (is_terminal ? "\r" : "\n")).c_str(), stderr);
    }
  }
  if (is_terminal) std::fputs("\33[K", stderr);
}

}  // namespace

WeightWriter::WeightWriter(const Lane& lane, const Block& memory, const std::string& weight,
                           int64_t share, int64_t shares)
    : lane_(lane) {
  for (const char* operand : {"", "_scale", "_zero", "_alpha", "_order", "_bias"}) {
    const auto found = memory.buffers.find(weight + operand);
    if (found == memory.buffers.end()) continue;
    const int64_t bytes = found->second.bytes / shares;
    std::byte* const start = memory.address(found->first) + (share * bytes);
    places_[operand] = {start, start + bytes, found->second.dtype};
  }
}

int64_t WeightWriter::room(const std::string& operand) const {
  return takes(operand) ? places_.at(operand).end - places_.at(operand).next : 0;
}

void WeightWriter::append(const std::string& operand, int64_t bytes, const Fill& fill) {
  if (!takes(operand)) return;
  if (bytes > room(operand)) throw std::logic_error("weights overflow their operand " + operand);
  for (int64_t done = 0; done < bytes; done += std::ssize(lane_.staging)) {
    const std::span piece = lane_.staging.first(std::min(std::ssize(lane_.staging), bytes - done));
    fill(done, piece);
    std::byte*& next = places_[operand].next;
    lane_.bench.copy(std::exchange(next, next + piece.size()), piece.data(), piece.size());
    lane_.bytes_done += std::ssize(piece);
  }
}

void WeightWriter::append(const std::string& operand, std::span<const std::byte> bytes) {
  append(operand, std::ssize(bytes), [&](int64_t first, std::span<std::byte> into) {
    std::memcpy(into.data(), &bytes[first], into.size());
  });
}

void WeightWriter::append_reals(const std::string& operand, std::span<const float> values) {
  if (takes(operand)) append(operand, encoded(values, dtype(operand)));
}

void WeightWriter::fill_with(const std::string& operand, std::span<const std::byte> repeated) {
  append(operand, room(operand), [&](int64_t first, std::span<std::byte> into) {
    for (size_t at = first % repeated.size(); !into.empty(); at = 0) {
      const size_t count = std::min(into.size(), repeated.size() - at);
      std::memcpy(into.data(), &repeated[at], count);
      into = into.subspan(count);
    }
  });
}

void WeightWriter::require_full() const {
  for (const auto& [operand, place] : places_) {
    if (place.next != place.end)
      throw std::logic_error("weights do not fill their operand " + operand);
  }
}

void load_weights(const Program& program, const WeightSource& source, int64_t positions) {
  const std::vector<Task> tasks = tasks_of(program);
  std::vector<std::exception_ptr> faults(tasks.size());
  std::atomic<size_t> next = 0;
  std::atomic<int64_t> bytes_done = 0;
  const auto run_lane = [&] {
    const std::unique_ptr<Workbench> bench = Workbench::open(program.device().name());
    const DeviceMemory staging = bench->allocate_pinned(kStagingBytes);
    const WeightWriter::Lane lane = {*bench, {staging.get(), kStagingBytes}, bytes_done};
    for (size_t i = next++; i < tasks.size(); i = next++) {
      try {
        WeightWriter out(lane, program.memory(), tasks[i].weight->name, tasks[i].share,
                         tasks[i].shares);
        run_task(tasks[i], source, positions, out);
      } catch (...) {
        faults[i] = std::current_exception();
        next = tasks.size();
      }
    }
  };
  std::vector<std::future<void>> lanes(std::min(usable_cpus(), kMostLanes));
  for (std::future<void>& lane : lanes) lane = std::async(std::launch::async, run_lane);
  show_progress(lanes, bytes_done, program.bytes_of(Operand::Kind::kWeight));
  for (std::future<void>& lane : lanes) lane.get();
  // The first fault in the model's order, whichever lane was quickest.
  for (const std::exception_ptr& fault : faults) {
    if (fault) std::rethrow_exception(fault);
  }
}

}  // namespace pyhip_aot::inference
