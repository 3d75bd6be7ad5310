// vLLM's files of tuned tiles.
#include "tools/import/formats.h"

namespace pyhip_aot::tools {
namespace {

// "N=1536,K=7168,dtype=fp8_w8a8,block_shape=[128, 128].json"
Fields settings_in(const fs::path& file) {
  Fields settings;
  for (const std::string& part : split(lower(file.stem().string()), ",")) {
    const std::vector<std::string> pair = split(part, "=");
    if (pair.size() == 2) settings[std::string(trim(pair[0]))] = trim(pair[1]);
  }
  return settings;
}

Wanted vllm_problem(const Source& source, Fields settings) {
  const bool is_fp8 = settings["dtype"] == "fp8_w8a8";
  const bool has_blocks = settings.contains("block_shape");
  const bool is_moe = settings.contains("e");
  Wanted wanted = {
      source.name,
      "gemm_fp8",
      {{"n", settings["n"]}, {"k", settings["k"]}, {"scaling", has_blocks ? "block" : "tensor"}}};
  if (is_moe) {
    wanted = {source.name, "moe", {{"experts", settings["e"]}, {"inter", settings["n"]}}};
    if (is_fp8) wanted.fields["quant"] = has_blocks ? "fp8_block" : "fp8_tensor";
    std::vector<std::string> missing;
    for (const auto& [key, example] :
         Fields{{"hidden", "4096"}, {"topk", "2"}, {"quant", "none"}}) {
      const bool is_in_name = key == "quant" && !settings["dtype"].empty();
      if (!is_in_name && !source.hints.fields.contains(key))
        missing.push_back(sprint("{}={}", key, example));
    }
    if (!missing.empty()) {
      throw UsageError(
          sprint("{} does not give all of the model's hidden size, top-k and weights' type; add "
                 "what is missing, such as {}",
                 source.name, join(missing, " ")));
    }
  } else if (settings["dtype"].empty() ||
             (is_fp8 && !source.hints.op.empty() && source.hints.op != wanted.op)) {
    wanted.op = source.op_or_ask();
    wanted.fields.erase("scaling");
  }
  if (!is_fp8 && !settings["dtype"].empty()) wanted.obstacle = "no op takes " + settings["dtype"];
  return wanted;
}

}  // namespace

void read_vllm_tiles(const std::vector<std::string>& keys, Source& source) {
  const Fields settings = settings_in(source.file.path);
  if (!settings.contains("n") || !(settings.contains("k") || settings.contains("e"))) {
    refuse(
        "{} is not a model's config.json (it has no hidden_size), and if it is one of vLLM's, its "
        "name has lost "
        "the N=...,K=... or E=...,N=... that holds its shape",
        source.name);
  }
  source.file.format = "vLLM JSON";
  const Wanted problem = vllm_problem(source, settings);
  for (const std::string& key : keys) {
    if (key == "triton_version") continue;
    if (!parse_integer(trim(key)))
      source.faults.add(sprint("{}: the key \"{}\" is not a token count", source.name, key));
    source.file.wanted.emplace_back(problem).fields[problem.op == "moe" ? "tokens" : "m"] =
        trim(key);
  }
}

}  // namespace pyhip_aot::tools
