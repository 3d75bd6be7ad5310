// JSON: a model's config.json, or else vLLM's tuned tiles.
#include <algorithm>
#include <array>

#include "tools/import/formats.h"
#include "tools/model/json.h"
#include "tools/model/step.h"

namespace pyhip_aot::tools {
namespace {

// More tokens than this are taken to be one prompt, and fewer to be one from each of a batch.
constexpr int64_t kLargestBatch = 256;

std::optional<Scheme> scheme_named_by(const std::string& op) {
  if (op == "gemm") return Scheme();
  if (op == "gemm_mxfp4") return Scheme{Scheme::Weights::kMxfp4};
  if (op == "gemm_nvfp4") return Scheme{Scheme::Weights::kNvfp4};
  if (op == "gemm_int8") return Scheme{Scheme::Weights::kInt8Row};
  if (op == "gemm_int4")
    return Scheme{.weights = Scheme::Weights::kInt4, .quantises_input = false, .group = 128};
  return std::nullopt;
}

bool is_for_any_of(const Call& call, const std::vector<std::string>& ops) {
  // Work that no op does counts against the ops whose place it takes.
  static const std::map<std::string, std::vector<std::string>> kReplaced = {
      {"attention", {"attention", "paged_attention", "mla_decode"}},
      {"cache", {"rope_cache", "mla_cache"}},
      {"routing", {"topk_softmax", "topk_sigmoid"}},
      {"experts", {"moe"}}};
  if (!call.op.empty() || !kReplaced.contains(call.name)) return contains(ops, call.op);
  return std::ranges::any_of(kReplaced.at(call.name), [&](auto& op) { return contains(ops, op); });
}

// Whoever names a GEMM op wants the products with weights alone, the experts' among them. Whoever
// names other ops wants their calls.
std::vector<Call> chosen_calls(std::vector<Call> calls, const Hints& hints) {
  if (!hints.op.starts_with("gemm")) {
    if (!hints.only_ops.empty())
      std::erase_if(calls, [&](const Call& call) { return !is_for_any_of(call, hints.only_ops); });
    return calls;
  }
  std::vector<Call> products;
  for (const Call& call : calls) {
    products.insert(products.end(), call.products.begin(), call.products.end());
    if (call.op.starts_with("gemm") && !call.fields.contains("batch")) products.push_back(call);
  }
  return products;
}

// Equal calls of different layers are one row.
std::vector<Wanted> rows_of(const std::vector<Call>& calls, const std::string& file) {
  std::vector<Wanted> rows;
  std::map<std::tuple<std::string, std::string, Fields, std::string, std::string>, size_t> places;
  for (const Call& call : calls) {
    const auto [place, is_new] = places.try_emplace(
        {call.name, call.op, call.fields, call.obstacle, call.difference}, rows.size());
    if (is_new) {
      rows.push_back({.where = sprint("{} ({})", file, call.name),
                      .op = call.op,
                      .fields = call.fields,
                      .obstacle = call.obstacle,
                      .difference = call.difference});
    }
    if (call.layer >= 0 || !call.op.empty()) ++rows[place->second].calls;
  }
  for (Wanted& row : rows) {
    if (row.op.empty() && row.calls > 0)
      row.obstacle += sprint(" ({})", counted(row.calls, "layer"));
  }
  return rows;
}

// Any number of tokens may be a prompt, and a prompt is followed by decodes. Calls that are listed
// already are not added again.
void add_generate_calls(const Model& model, const Step& given, std::vector<Call>& calls) {
  std::set<std::pair<std::string, Fields>> listed;
  for (const int64_t context : contexts_of(model)) {
    for (const bool is_prompt : {false, true}) {
      for (const Call& call : calls) listed.emplace(call.op, call.fields);
      const int64_t tokens = given.is_prompt && !is_prompt ? 1 : given.tokens;
      Step step = plain_step(given.dtype, tokens, is_prompt, context);
      step.tp = given.tp;
      step.ep = given.ep;
      step.caller = Caller::kGenerate;
      step.repetition_penalty = 2;  // generation_config.json or a flag may ask for one
      for (Call& call : calls_of(model, step)) {
        if (!listed.contains({call.op, call.fields})) calls.push_back(std::move(call));
      }
    }
  }
}

void add_model_rows(const Model& model, Source& source) {
  const Hints& hints = source.hints;
  // dtype= is the model's, which an op on quantised weights has under another name or not at all.
  const std::string asked =
      hints.fields.contains("dtype") ? our_dtype(hints.fields.at("dtype")) : "";
  const bool is_asked = contains(std::array{"bf16", "fp16", "f32"}, asked);
  if (!is_asked && model.dtype.empty())
    throw UsageError("it does not give the model's type; add dtype=bf16 or dtype=fp16");
  const std::string dtype = is_asked ? asked : activation_dtype(model);
  if (!is_asked && our_dtype(model.dtype) != dtype)
    source.file.notes.push_back(sprint("{} is {}; its rows are bf16", source.name, model.dtype));
  if (hints.caller == "generate" && !model.generates)
    refuse("generate does not run the family {}", model.family);
  const bool is_for_generate =
      hints.caller == "generate" ||
      (hints.caller.empty() && model.generates && hints.ep == 1 && !hints.op.starts_with("gemm"));
  for (const int64_t tokens : hints.tokens) {
    Step step = plain_step(dtype, tokens, tokens > kLargestBatch, kUsualContext);
    step.tp = hints.tp;
    step.ep = hints.ep;
    std::vector<Call> calls;
    if (hints.caller != "generate") calls = calls_of(model, step);
    if (is_for_generate) add_generate_calls(model, step, calls);
    for (Wanted& row : rows_of(chosen_calls(std::move(calls), hints), source.name)) {
      if (is_asked) row.settled = {"dtype"};
      source.file.wanted.push_back(std::move(row));
    }
  }
  if (!model.guesses.empty())
    source.file.notes.push_back(sprint("{} lacks keys, which take {}'s defaults: {}", source.name,
                                       model.family, join(model.guesses)));
}

}  // namespace

bool read_json_file(Source& source) {
  if (!trim(source.text).starts_with('{') &&
      lower(source.file.path.extension().string()) != ".json")
    return false;
  const ConfigJson whole = parse_config_json(source.text, source.name);
  if (!is_model_config(whole)) {
    std::vector<std::string> keys;
    for (const auto& item : whole.items()) keys.push_back(item.key());
    read_vllm_tiles(keys, source);
    return true;
  }
  source.file.format = "Hugging Face config";
  try {
    const ModelOptions options = {source.hints.like, scheme_named_by(source.hints.op)};
    add_model_rows(read_model(whole, source.file.path, options), source);
  } catch (const UsageError& error) {
    throw UsageError(sprint("{}: {}", source.name, error.what()));
  } catch (const Error& error) {
    refuse("{}: {}", source.name, error.what());
  }
  return true;
}

}  // namespace pyhip_aot::tools
