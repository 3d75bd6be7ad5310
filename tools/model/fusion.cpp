// Folds calls into their neighbours, where an op has an option for it.
#include <algorithm>

#include "tools/model/call_list.h"

namespace pyhip_aot::tools {
namespace {

// Whether a later call of the layer needs what calls[reader] reads as `tensor`.
bool has_later_reader(const std::vector<Call>& calls, size_t reader, const std::string& tensor) {
  const std::string& name = calls[reader].tensors.at(tensor).name;
  for (size_t i = reader + 1; i < calls.size() && calls[i].layer == calls[reader].layer; ++i) {
    if (std::ranges::any_of(calls[i].tensors, [&](auto& each) { return each.second.name == name; }))
      return true;
  }
  return false;
}

bool can_quantise_for(const Call& writer, const Call& quantize) {
  return (writer.op == "rms_norm" || writer.op == "act_mul") && quantize.op == "quantize" &&
         !quantize.is_of_head && writer.tensors.at("y").name == quantize.tensors.at("x").name;
}

void take_over_quantising(Call& writer, const Call& quantize) {
  for (const char* option : {"format", "scaling", "scale_rounding"}) {
    if (quantize.fields.contains(option)) writer.fields[option] = quantize.fields.at(option);
  }
  for (const char* output : {"y", "scale"}) writer.tensors[output] = quantize.tensors.at(output);
}

}  // namespace

std::vector<Call> fused(std::vector<Call> calls) {
  std::vector<Call> kept;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (!kept.empty() && can_quantise_for(kept.back(), calls[i]) &&
        !has_later_reader(calls, i, "x")) {
      take_over_quantising(kept.back(), calls[i]);
    } else {
      kept.push_back(std::move(calls[i]));
    }
  }
  return kept;
}

}  // namespace pyhip_aot::tools
