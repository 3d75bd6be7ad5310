// vLLM's files of tuned tiles.
#include "tools/import/formats.h"

namespace pyhip_aot::tools {
namespace {

// "N=1536,K=7168,dtype=fp8_w8a8,block_shape=[128, 128].json", whose block_shape becomes [128x128].
Fields settings_in(const fs::path& file) {
  Fields settings;
  std::string name = lower(file.stem().string());
  std::erase(name, ' ');
  if (const size_t list = name.find("=["); list != name.npos && name.find(',', list) != name.npos)
    name[name.find(',', list)] = 'x';
  for (const std::string& part : split(name, ",")) {
    const std::vector<std::string> pair = split(part, "=");
    if (pair.size() == 2) settings[pair[0]] = pair[1];
  }
  return settings;
}

Wanted vllm_problem(const Source& source, Fields settings) {
  const bool is_fp8 = settings["dtype"] == "fp8_w8a8" || settings["dtype"] == "fp8_w8a8_down";
  const bool has_blocks = settings.contains("block_shape");
  // SGLang may append _down, for the second GEMM's tiles.
  const bool is_by_row = settings["per_channel_quant"].starts_with("true");
  const std::string scaling = has_blocks ? "block" : (is_by_row ? "row" : "tensor");
  const bool is_moe = settings.contains("e");
  Wanted wanted = {
      source.name, "gemm_fp8", {{"n", settings["n"]}, {"k", settings["k"]}, {"scaling", scaling}}};
  if (is_moe) {
    wanted = {source.name, "moe", {{"experts", settings["e"]}, {"inter", settings["n"]}}};
    if (is_fp8) wanted.fields["quant"] = "fp8_" + scaling;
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
  if (has_blocks && !settings["block_shape"].starts_with("[128x128]"))
    wanted.obstacle = "no op takes scales for blocks of " + settings["block_shape"];
  if (!is_fp8 && !settings["dtype"].empty())
    wanted.obstacle =
        sprint("the name of a file for {} does not say enough; import the model's config.json",
               settings["dtype"]);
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
