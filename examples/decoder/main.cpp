// Runs one decoder layer of Llama 3, gpt-oss or DeepSeek-V3 on seeded random weights, from a
// package alone. docs/decoder.md has the walk.
#include <algorithm>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <map>

#include "layer.h"

namespace decoder {
namespace {

constexpr const char* kUsage =
    "usage: decoder config.json PKG [--device hip:0|cuda:0|sim:gfx950] [--tp 1] [--batch 16] "
    "[--context 1024] [--steps 8] [--seed 1] [--save FOLDER]";

struct UsageError : std::runtime_error {
  explicit UsageError(const std::string& cause) : runtime_error(cause + "\n" + kUsage) {}
};

class Flags {
 public:
  explicit Flags(std::span<char*> words) {
    for (size_t i = 0; i < words.size(); i += 2) {
      if (!values_.contains(words[i]) || i + 1 == words.size())
        throw UsageError(std::string(words[i]) + " is not a flag with a value");
      values_[words[i]] = words[i + 1];
    }
  }

  const std::string& text(const char* flag) const { return values_.at(flag); }

  int64_t number(const char* flag, int64_t least) const {
    const std::string_view word = text(flag);
    int64_t value = -1;
    if (std::from_chars(word.begin(), word.end(), value).ptr != word.end() || value < least ||
        value > 1 << 20) {
      throw UsageError(std::string(flag) + " takes a whole number from " + std::to_string(least) +
                       " to 2^20");
    }
    return value;
  }

 private:
  std::map<std::string, std::string> values_ = {
      {"--device", ""}, {"--tp", "1"},   {"--batch", "16"}, {"--context", "1024"},
      {"--steps", "8"}, {"--seed", "1"}, {"--save", ""}};
};

template <class Body>
double microseconds(const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

// The first rounds find the GPU's clocks low, since it was idle while the weights were drawn.
double median_us(const std::function<void()>& step, const Gpu& gpu) {
  constexpr int kReplays = 50;
  std::array<double, 31> rounds = {};
  for (double& round : rounds) {
    round = microseconds([&] {
      for (int i = 0; i < kReplays; ++i) step();
      gpu.synchronize();
    });
  }
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2] / kReplays;
}

// Sequence b starts with context + b tokens, and its pages are dealt in turn with the others'.
Batch make_batch(Memory& memory, const Config& config, int64_t size, int64_t longest) {
  const int64_t max_pages = (longest + kPageSize - 1) / kPageSize;
  std::vector<int32_t> table(size * max_pages);
  for (int64_t i = 0; i < std::ssize(table); ++i)
    table[i] = static_cast<int32_t>((i % max_pages * size) + (i / max_pages));
  return {size,
          max_pages,
          memory.scratch(size * config.hidden),
          memory.scratch<int64_t>(size),
          memory.scratch<int64_t>(size),
          memory.scratch<int32_t>(size),
          memory.holding("page_table", table)};
}

void feed(Memory& memory, const Config& config, const Batch& batch, int64_t first_position) {
  std::vector<int64_t> positions(batch.size);
  std::vector<int64_t> slots(batch.size);
  std::vector<int32_t> lengths(batch.size);
  for (int64_t b = 0; b < batch.size; ++b) {
    positions[b] = first_position + b;
    slots[b] =
        (((positions[b] / kPageSize * batch.size) + b) * kPageSize) + (positions[b] % kPageSize);
    lengths[b] = static_cast<int32_t>(positions[b] + 1);
  }
  memory.write("positions", batch.positions, positions);
  memory.write("slots", batch.slots, slots);
  memory.write("lengths", batch.lengths, lengths);
  memory.write("x", batch.x, memory.random_bf16(batch.size * config.hidden, 0.25F));
}

double root_mean_square(const std::vector<Bf16>& values) {
  double squares = 0;
  for (const Bf16 bits : values) squares += std::pow(std::bit_cast<float>(uint32_t{bits} << 16), 2);
  return std::sqrt(squares / static_cast<double>(values.size()));
}

void print_calls(const pyhip_aot::Sequence& sequence) {
  constexpr std::array kMatches = {"exact", "nearest", "general"};
  for (const pyhip_aot::Sequence::Call& call : sequence.calls()) {
    std::printf("%-16s %-8s %s\n", call.op, kMatches.at(call.selection.match),
                call.selection.config);
  }
  std::printf("workspace: %.1f KB\n", static_cast<double>(sequence.workspace_bytes()) / 1e3);
}

void run(const std::string& config_path, const std::string& package_path, const Flags& flags) {
  const Config config = read_config(config_path, flags.number("--tp", 1));
  const int64_t context = flags.number("--context", 0);
  const int64_t steps = flags.number("--steps", 1);
  const int64_t size = flags.number("--batch", 1);
  const pyhip_aot::Device device(pyhip_aot::Package(package_path), flags.text("--device"));
  const std::string_view target = device.target();

  Gpu gpu(device.name());
  Memory memory(gpu, flags.number("--seed", 0), flags.text("--save"));
  const Batch batch = make_batch(memory, config, size, context + size + steps);
  const Layer layer = make_layer(config, batch, memory, target.ends_with("gfx942"));
  feed(memory, config, batch, context);

  pyhip_aot::Sequence sequence(device);
  std::function<void()> step;
  const double first_us = microseconds([&] {
    layer.describe(sequence);
    const pyhip_aot::Workspace workspace = {gpu.allocate(sequence.workspace_bytes()),
                                            sequence.workspace_bytes()};
    step = gpu.capture([&, workspace] { sequence.launch(workspace, gpu.stream()); });
    step();
    gpu.synchronize();
  });
  print_calls(sequence);

  for (int64_t done = 1;; ++done) {
    const double residual =
        root_mean_square(memory.read("residual", layer.outputs.residual, size * config.hidden));
    const double update =
        root_mean_square(memory.read("update", layer.outputs.update, size * config.hidden));
    std::printf("step %d: the residual's RMS is %.4f, and the update's %.4f\n",
                static_cast<int>(done), residual, update);
    if (done == steps) break;
    feed(memory, config, batch, context + done);
    step();
  }
  if (target.starts_with("sim-")) return;  // which yields no timings
  std::printf("first result: %.1f ms\na step: %.1f us\n", first_us / 1e3, median_us(step, gpu));
}

}  // namespace
}  // namespace decoder

int main(int argc, char** argv) try {
  if (argc < 3) throw decoder::UsageError("give a configuration and a package");
  decoder::run(argv[1], argv[2], decoder::Flags(std::span(argv + 3, argc - 3)));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return dynamic_cast<const decoder::UsageError*>(&error) != nullptr ? 2 : 1;
}
