// `generate`: continues prompts with a Hugging Face checkpoint and the kernels of one package.
#include <cmath>

#include "inference/checkpoint_weights.h"
#include "inference/generator.h"
#include "inference/random_weights.h"
#include "inference/stopwatch.h"
#include "tools/check/npy.h"
#include "tools/commands/command_line.h"
#include "tools/support/text.h"

namespace pyhip_aot::inference {
namespace {

using namespace tools;

constexpr int64_t kUsualNewTokens = 256;
constexpr uint64_t kMostTokens = 1 << 24;
constexpr uint64_t kNotGiven = UINT64_MAX;

// A negative number was not given.
struct GenerateOptions : Options {
  std::string folder;
  std::vector<std::string> prompts;
  uint64_t max_tokens = kNotGiven;
  double temperature = -1;
  double top_p = -1;
  double min_p = -1;
  double repetition_penalty = -1;
  uint64_t top_k = kNotGiven;
  uint64_t seed = 0;
  uint64_t chunk = 4096;
  uint64_t runs = 1;
  std::string dtype;
  std::string like;
  std::vector<std::string> ignored;
  bool ignores_stops = false;
  bool has_random_weights = false;
};

void require_known(std::vector<std::string> keys, const char* file,
                   const GenerateOptions& options) {
  std::erase_if(keys, [&](const std::string& key) { return contains(options.ignored, key); });
  if (keys.empty()) return;
  refuse(
      "{} has {}, which generate does not know at that value; if it changes nothing, add --ignore "
      "{}",
      file, join(keys), join(keys, ","));
}

Model read_runnable_model(const ConfigJson& config, const GenerateOptions& options) {
  Model model;
  try {
    model = read_model(config, fs::path(options.folder) / "config.json", {options.like});
  } catch (const Error& error) {
    refuse("config.json: {}", error.what());
  }
  if (!model.generates) refuse("generate does not run the family {}", model.family);
  if (!model.head) refuse("config.json gives no vocab_size");
  if (!model.obstacles.empty()) refuse("config.json: {}", *model.obstacles.begin());
  require_known(model.unknown_keys, "config.json", options);
  return model;
}

Sampling sampling_of(Sampling sampling, const GenerateOptions& options) {
  const auto overrule = [](double& value, double given, const char* name, double most) {
    if (!(given < 0)) value = given;
    if (!(value >= 0 && value <= most))
      throw UsageError(sprint("{} is {}, outside 0 to {}", name, value, most));
  };
  overrule(sampling.temperature, options.temperature, "the temperature", 1e6);
  overrule(sampling.top_p, options.top_p, "top-p", 1);
  overrule(sampling.min_p, options.min_p, "min-p", 1);
  overrule(sampling.repetition_penalty, options.repetition_penalty, "the repetition penalty", 1e6);
  if (sampling.repetition_penalty == 0)
    throw UsageError("a repetition penalty of 1 is none, and 0 is not one");
  if (options.top_k != kNotGiven)
    sampling.top_k = static_cast<int64_t>(std::min(options.top_k, kMostTokens));
  if (options.ignores_stops) sampling.stops.clear();
  sampling.seed = options.seed;
  return sampling;
}

Tokens read_prompt(const std::string& given, int64_t vocabulary) {
  Tokens prompt;
  const std::string text = given.starts_with('@') ? read_text_file(given.substr(1)) : given;
  for (const std::string& word : split(text, ", \t\n[]")) {
    const int64_t id = parse_integer(word).value_or(-1);
    if (id < 0 || id >= vocabulary)
      throw UsageError(
          sprint("--ids has {}, and the model's tokens are 0 to {}", word, vocabulary - 1));
    prompt.push_back(static_cast<int32_t>(id));
  }
  if (prompt.empty()) throw UsageError("--ids has no token");
  return prompt;
}

Request read_request(const Model& model, const ConfigJson& config, const GenerateOptions& options) {
  const GenerationConfig file = read_generation_config(options.folder, config);
  require_known(file.unknown_keys, "generation_config.json", options);
  for (const auto& [flag, count] : {std::pair{"--chunk", options.chunk},
                                    {"--runs", options.runs},
                                    {"--max-tokens", options.max_tokens}}) {
    if (count == 0 || (count > kMostTokens && count != kNotGiven))
      throw UsageError(sprint("{} is outside 1 to {}", flag, kMostTokens));
  }
  Request request = {.chunk = static_cast<int64_t>(std::min(options.chunk, kMostTokens)),
                     .sampling = sampling_of(file.sampling, options),
                     .keeps_logits = !options.output.empty()};
  int64_t longest = 0;
  for (const std::string& prompt : options.prompts) {
    request.prompts.push_back(read_prompt(prompt, model.vocabulary()));
    longest = std::max(longest, std::ssize(request.prompts.back()));
  }
  const int64_t context = model.context > 0 ? model.context : int64_t{kMostTokens};
  const int64_t room = context - longest + 1;
  if (room < 1) refuse("a prompt of {} tokens is past the model's context of {}", longest, context);
  request.max_tokens = options.max_tokens != kNotGiven
                           ? static_cast<int64_t>(options.max_tokens)
                           : std::min(room, file.max_tokens.value_or(kUsualNewTokens));
  if (request.max_tokens > room) {
    refuse("a prompt of {} and --max-tokens {} pass the model's context of {}; it has room for {}",
           counted(longest, "token"), request.max_tokens, context, room);
  }
  return request;
}

void print_outcome(const Outcome& outcome, const Program& program, ConfigJson seconds,
                   Format format) {
  if (format == Format::kJson) {
    seconds.update({{"prefill", outcome.prefill_seconds}, {"decode", outcome.decode_seconds}});
    ConfigJson report = {{"ids", outcome.ids},
                         {"weight_bytes", program.bytes_of(Operand::Kind::kWeight)}};
    if (!is_simulator(program.device().name())) report["seconds"] = seconds;
    return print_line(report.dump());
  }
  int64_t decoded = 0;
  for (const Tokens& ids : outcome.ids) {
    print_line(trim(join(split(ConfigJson(ids).dump(), "[]"))));
    decoded += std::ssize(ids) - 1;
  }
  if (is_simulator(program.device().name()) || decoded == 0) return;
  print_note(sprint("{:.2f} s to load, {:.3f} s to the first token, then {:.0f} tokens/s",
                    seconds["weights"].get<double>(), outcome.prefill_seconds,
                    static_cast<double>(decoded) / outcome.decode_seconds));
}

bool generate(const GenerateOptions& options) {
  Stopwatch watch;
  if (!contains(std::array{"", "bf16", "fp16"}, options.dtype))
    throw UsageError(sprint("--dtype {} is neither bf16 nor fp16", options.dtype));
  const fs::path config_file = fs::path(options.folder) / "config.json";
  const ConfigJson config = parse_config_json(read_text_file(config_file), shown(config_file));
  Model model = read_runnable_model(config, options);
  const Request request = read_request(model, config, options);
  Step kind = plain_step(options.dtype.empty() ? activation_dtype(model) : options.dtype, 1, false,
                         kUsualContext);
  kind.caller = Caller::kGenerate;
  std::optional<CheckpointWeights> checkpoint;
  if (!options.has_random_weights) {
    checkpoint.emplace(options.folder).settle_tie(model);
    kind.joins_own_terms = checkpoint->agrees_where_joined(calls_of(model, kind));
  }
  const double reading = watch.lap();

  const Device device(Package(options.package), options.device);
  const std::unique_ptr<Workbench> bench = Workbench::open(device.name());
  ConfigJson seconds = {{"context", watch.lap()}};
  Program program(device, *bench);
  Generator generator(model, kind, request, program, *bench);
  program.allocate();
  seconds["setup"] = reading + watch.lap();

  if (checkpoint) {
    load_weights(program, *checkpoint, generator.positions());
    checkpoint->require_all_used(model);
  } else {
    load_weights(program, RandomWeights(options.seed), generator.positions());
  }
  seconds["weights"] = watch.lap();

  Outcome outcome = generator.run();
  seconds["first_prefill"] = outcome.prefill_seconds;
  for (uint64_t run = 1; run < options.runs; ++run) outcome = generator.run();
  if (request.keeps_logits) {
    write_file(options.output, to_npy({"f4",
                                       {outcome.steps, std::ssize(outcome.ids), model.vocabulary()},
                                       outcome.logits}));
  }
  print_outcome(outcome, program, seconds, options.format);
  return true;
}

}  // namespace
}  // namespace pyhip_aot::inference

int main(int argc, char** argv) {
  using namespace pyhip_aot::tools;
  CommandLine line("generate",
                   "Continues prompts with a Hugging Face model, on the kernels of one package.");
  auto flags = line.add("", pyhip_aot::inference::generate, "");
  auto& own = flags.own;
  flags.add("MODEL_FOLDER", own.folder, "With config.json and .safetensors files")
      .required()
      .package();
  flags.add("--ids", own.prompts, "A prompt's tokens, as 1,2,3 or @FILE; once for each prompt")
      .required();
  flags.add("--max-tokens", own.max_tokens, "New tokens for each prompt, at most [256]");
  flags.add("--temperature", own.temperature,
            "0 is greedy. This and the next four overrule generation_config.json");
  flags.add("--top-k", own.top_k, "0 keeps all").add("--top-p", own.top_p, "1 keeps all");
  flags.add("--min-p", own.min_p, "0 keeps all")
      .add("--repetition-penalty", own.repetition_penalty, "1 is none");
  flags.add("--seed", own.seed, "Of the draws [0]");
  flags.add("--device", own.device, "hip:N, cuda:N or sim:gfx942 [the first GPU]").format();
  flags.add("--dtype", own.dtype, "bf16 or fp16 [fp16 for a model of that type, else bf16]");
  flags.add("--chunk", own.chunk, "Prompt tokens in one step, at most [4096]");
  flags.add("--like", own.like, "Read config.json as one of this model_type");
  flags.add("--ignore", own.ignored, "A key of the model's files that changes nothing")
      .with_commas();
  flags.add("--logits", own.output, "Write them here, as f32 [steps, prompts, vocabulary]")
      .writes(kNpyFile);
  flags.add("--ignore-eos", own.ignores_stops, "Go on past a token that ends the text");
  flags.add("--random-weights", own.has_random_weights, "For timing: read no checkpoint");
  flags.add("--runs", own.runs, "For timing: generate this often, and report the last [1]");
  return line.run(argc, argv);
}
