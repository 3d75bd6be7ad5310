// `decoder`: one layer of a model on seeded random weights, for one rank. docs/decoder.md has the
// walk.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <numeric>

#include "inference/paging.h"
#include "inference/random_weights.h"
#include "tools/commands/command_line.h"
#include "tools/model/json.h"
#include "tools/support/text.h"

namespace pyhip_aot::inference {
namespace {

using namespace tools;

struct DecoderOptions : Options {
  std::string config_file;
  std::string folder;
  int tp = 1;
  int batch = 16;
  int context = 1024;
  int steps = 8;
  uint64_t seed = 1;
};

// With its first layer of experts, or else its first layer, as its only one.
Model read_one_layer(const std::string& file) {
  Model model = read_model(parse_config_json(read_text_file(file), file), file, {});
  if (!model.generates) refuse("decoder does not run the family {}", model.family);
  if (!model.obstacles.empty()) refuse("{}: {}", file, *model.obstacles.begin());
  const auto sparse =
      std::ranges::find_if(model.layers, [](auto& layer) { return layer.experts.has_value(); });
  model.layers = {sparse != model.layers.end() ? *sparse : model.layers[0]};
  return model;
}

class LayerRun {
 public:
  LayerRun(const DecoderOptions& options, const Model& model, const Device& device)
      : options_(options),
        bench_(Workbench::open(device.name())),
        program_(device, *bench_),
        paging_(model, std::vector<int64_t>(options.batch,
                                            options.context + options.batch + options.steps)) {
    Step kind = {.dtype = activation_dtype(model),
                 .tp = options.tp,
                 .caller = Caller::kGenerate,
                 .keeps_products = true};
    std::vector<Call> calls = calls_of(model, paging_.sized(kind, segments(0)));
    std::erase_if(calls, [](const Call& call) { return call.layer < 0; });
    const auto start = std::chrono::steady_clock::now();
    step_ = &program_.add(calls);
    program_.allocate();
    replay_ = bench_->capture([&] { program_.launch(*step_); });
    setup_ = std::chrono::steady_clock::now() - start;
  }

  void run() {
    print_calls();
    fill_memory();
    for (int64_t done = 0; done < options_.steps; ++done) {
      feed(done);
      const auto start = std::chrono::steady_clock::now();
      replay_();
      bench_->synchronize();
      if (done == 0) setup_ += std::chrono::steady_clock::now() - start;
      const double residual = root_mean_square("stream", "residual");
      print_line(sprint("step {}: the residual's RMS is {:.4f}, and the update's {:.4f}", done + 1,
                        residual, root_mean_square("update", "update")));
    }
    if (is_simulator(program_.device().name())) return;  // which yields no timings
    print_line(sprint("first result: {:.1f} ms\na step: {:.1f} us", setup_.count(), median_us()));
  }

 private:
  // Sequence b starts with context + b tokens.
  std::vector<Segment> segments(int64_t done) const {
    std::vector<Segment> all(options_.batch);
    for (int64_t b = 0; b < options_.batch; ++b) all[b] = {b, options_.context + b + done, 1};
    return all;
  }

  void print_calls() const {
    constexpr std::array kMatches = {"exact", "nearest", "general"};
    for (const Sequence::Call& call : step_->sequence.calls())
      print_line(sprint("{:16} {:8} {}", call.op, kMatches.at(call.selection.match),
                        call.selection.config));
    print_line(sprint("workspace: {:.1f} KB",
                      static_cast<double>(step_->sequence.workspace_bytes()) / 1e3));
  }

  void save(const std::string& name, std::span<const std::byte> bytes, bool is_first) const {
    if (options_.folder.empty()) return;
    const fs::path path = fs::path(options_.folder) / name;
    fs::create_directories(options_.folder);
    std::ofstream file(path, is_first ? std::ios::trunc : std::ios::app);
    if (!(file << text_of(bytes) << std::flush)) refuse("cannot write {}", shown(path));
  }

  void randomise(const std::string& name, float deviation) {
    const Buffer& buffer = program_.memory().buffers.at(name);
    const int64_t count = buffer.bytes / element_bytes(buffer.dtype);
    program_.write(name, encoded(normal_numbers(next_seed_++, count, deviation), buffer.dtype));
  }

  // A cache starts as if earlier tokens had filled it.
  void fill_memory() {
    load_weights(program_, RandomWeights(options_.seed), paging_.longest());
    for (const auto& [name, buffer] : program_.memory().buffers) {
      if (buffer.kind == Operand::Kind::kCache) randomise(name, 1);
      if (name.starts_with("0.") && !options_.folder.empty())
        save(name.substr(2), program_.read(name), true);
    }
    const std::vector<int32_t> table = paging_.page_table(segments(0));
    save("page_table", std::as_bytes(std::span(table)), true);
    for (const char* name : {"positions", "x", "residual", "update"}) save(name, {}, true);
  }

  void feed(int64_t done) {
    Bytes host(step_->inputs.bytes);
    paging_.describe(segments(done), {step_->inputs, host.data()});
    bench_->copy(step_->inputs.device, host.data(), host.size());
    for (const Segment& segment : segments(done))
      save("positions", std::as_bytes(std::span(&segment.first_position, 1)), false);
    randomise("stream", 0.25F);
    save("x", program_.read("stream"), false);
  }

  double root_mean_square(const std::string& name, const std::string& saved_as) const {
    const Bytes bytes = program_.read(name);
    save(saved_as, bytes, false);
    const std::vector<float> values = decoded(bytes, program_.memory().buffers.at(name).dtype);
    return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                     static_cast<double>(values.size()));
  }

  // The first rounds find the GPU's clocks low, since it was idle while the weights were drawn.
  double median_us() const {
    constexpr int kReplays = 50;
    std::array<double, 31> rounds = {};
    for (double& round : rounds) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < kReplays; ++i) replay_();
      bench_->synchronize();
      round = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                  .count();
    }
    std::ranges::sort(rounds);
    return rounds[rounds.size() / 2] / kReplays;
  }

  const DecoderOptions& options_;
  std::unique_ptr<Workbench> bench_;
  Program program_;
  Paging paging_;
  const Program::Step* step_;
  std::function<void()> replay_;
  std::chrono::duration<double, std::milli> setup_ = {};
  uint64_t next_seed_ = options_.seed << 32;
};

bool run_layer(const DecoderOptions& options) {
  constexpr int kMost = 1 << 20;
  for (const auto& [flag, count] :
       {std::pair{"--tp", options.tp}, {"--batch", options.batch}, {"--steps", options.steps}}) {
    if (count < 1 || count > kMost)
      throw UsageError(sprint("{} takes a whole number from 1 to 2^20", flag));
  }
  if (options.context > kMost) throw UsageError("--context takes a whole number up to 2^20");
  const Model model = read_one_layer(options.config_file);
  LayerRun(options, model, Device(Package(options.package), options.device)).run();
  return true;
}

}  // namespace
}  // namespace pyhip_aot::inference

int main(int argc, char** argv) {
  pyhip_aot::tools::CommandLine line("decoder", "Runs one layer of a model on random weights.");
  auto flags = line.add("", pyhip_aot::inference::run_layer, "");
  auto& own = flags.own;
  flags.add("CONFIG", own.config_file, "A model's config.json").required().package();
  flags.add("--device", own.device, "hip:N, cuda:N or sim:gfx950 [the first GPU]");
  flags.add("--tp", own.tp, "Run one of this many ranks [1]")
      .add("--batch", own.batch, "Sequences [16]");
  flags.add("--context", own.context, "Tokens that the first sequence starts with [1024]");
  flags.add("--steps", own.steps, "[8]").add("--seed", own.seed, "[1]");
  flags.add("--save", own.folder, "Write the weights, inputs and outputs to this folder");
  return line.run(argc, argv);
}
