#include "inference/generation_config.h"

#include "tools/model/model.h"
#include "tools/support/text.h"

namespace pyhip_aot::inference {

using namespace tools;

namespace {

constexpr const char* kGenerationKeys =
    "do_sample temperature top_k top_p min_p repetition_penalty max_new_tokens "
    // These change nothing, at any value or at the one given.
    "*_token_id transformers_version _from_model_config _commit_hash max_length use_cache output_* "
    "cache_implementation return_dict_in_generate attn_implementation trust_remote_code "
    "length_penalty "
    "early_stopping num_assistant_* assistant_* target_lookbehind num_beams=1 num_beam_groups=1 "
    "num_return_sequences=1 min_length=0 no_repeat_ngram_size=0 typical_p=1.0";

double number_at(const ConfigJson& file, const char* key, double otherwise) {
  const ConfigJson& value = first_of(file, {key});
  if (value.is_null()) return otherwise;
  if (!value.is_number() || value < -1 || value > INT32_MAX)
    refuse("generation_config.json has {} for {}", value.dump(), key);
  return value;
}

std::vector<int32_t> stops_in(std::initializer_list<const ConfigJson*> files) {
  std::vector<int32_t> stops;
  for (const ConfigJson* file : files) {
    for (const ConfigJson& id : first_of(*file, {"eos_token_id"})) {
      if (!id.is_number_integer()) refuse("eos_token_id has {}, which is no token", id.dump());
      stops.push_back(id);
    }
    if (!stops.empty()) break;
  }
  return stops;
}

}  // namespace

GenerationConfig read_generation_config(const fs::path& folder, const ConfigJson& config) {
  constexpr double kTransformersTopK = 50;
  const fs::path path = folder / "generation_config.json";
  const ConfigJson file = fs::exists(path) ? parse_config_json(read_text_file(path), shown(path))
                                           : ConfigJson::object();
  const bool draws = first_of(file, {"do_sample"}) == true;
  GenerationConfig read;
  read.sampling = {.temperature = draws ? number_at(file, "temperature", 1) : 0,
                   .top_p = number_at(file, "top_p", 1),
                   .min_p = number_at(file, "min_p", 0),
                   .top_k = static_cast<int64_t>(
                       std::max(number_at(file, "top_k", draws ? kTransformersTopK : 0), 0.0)),
                   .repetition_penalty = number_at(file, "repetition_penalty", 1),
                   .stops = stops_in({&file, &config, &text_config_of(config)})};
  if (const double most = number_at(file, "max_new_tokens", 0); most >= 1) read.max_tokens = most;
  read.unknown_keys = unknown_keys(file, split(kGenerationKeys, " "));
  return read;
}

}  // namespace pyhip_aot::inference
