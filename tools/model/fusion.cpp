// Folds calls into their neighbours, where an op has an option for it.
#include <algorithm>

#include "tools/model/call_list.h"

namespace pyhip_aot::tools {
namespace {

// Whether a call of the layer after calls[reader] needs the `y` of `writer`.
bool has_later_reader(const std::vector<Call>& calls, size_t reader, const Call& writer) {
  if (!writer.tensors.contains("y")) return false;
  const std::string& name = writer.tensors.at("y").name;
  for (size_t i = reader + 1; i < calls.size() && calls[i].layer == calls[reader].layer; ++i) {
    if (std::ranges::any_of(calls[i].tensors, [&](auto& each) { return each.second.name == name; }))
      return true;
  }
  return false;
}

int64_t size_of(const Call& call, const std::string& field) {
  return std::stoll(call.fields.at(field));
}

// With more rows or more weights the matrix units are faster, even with the neighbours apart.
bool is_small(const Call& product) {
  constexpr int64_t kWeights = int64_t{1} << 24;
  const int64_t rows = size_of(product, "m");
  const int64_t weights = size_of(product, "n") * size_of(product, "k");
  return rows <= (product.op == "gemm" ? 4 : 1) && weights < kWeights &&
         rows * weights < 2 * kWeights;
}

bool suits_gemv(const Call& call) {
  if (call.op == "gemv") return true;
  const bool is_int4 = call.op == "gemm_int4";
  if ((call.op != "gemm" && !is_int4) || call.is_of_head || !call.details.empty() ||
      !call.obstacle.empty() || call.fields.contains("out_dtype") ||
      call.fields.contains("batch") || !call.tensors.contains("a") ||
      call.tensors.at("a").offset != 0)
    return false;
  const int64_t unit = is_int4 ? 32 : 8;
  return is_small(call) && size_of(call, "n") % 32 == 0 && size_of(call, "k") % unit == 0 &&
         (!is_int4 || size_of(call, "group") % unit == 0);
}

void make_gemv(Call& product) {
  if (product.op == "gemm_int4") product.fields["quant"] = "int4";
  product.op = "gemv";
}

bool feeds(const Call& writer, const char* output, const Call& reader, const char* input) {
  return writer.tensors.contains(output) && reader.tensors.contains(input) &&
         writer.tensors.at(output).name == reader.tensors.at(input).name;
}

// Each of these may change both calls, and gives whether the first now does the work of both.

bool fold_quantising(Call& writer, Call& quantize, bool is_last_reader) {
  if ((writer.op != "rms_norm" && writer.op != "act_mul") || quantize.op != "quantize" ||
      quantize.is_of_head || !is_last_reader || !feeds(writer, "y", quantize, "x"))
    return false;
  for (const char* option : {"format", "scaling", "scale_rounding"}) {
    if (quantize.fields.contains(option)) writer.fields[option] = quantize.fields.at(option);
  }
  for (const char* output : {"y", "scale"}) writer.tensors[output] = quantize.tensors.at(output);
  return true;
}

bool fold_norm(Call& norm, Call& product, bool is_last_reader) {
  if (norm.op != "rms_norm" || norm.fields.contains("residual") || !is_last_reader ||
      !suits_gemv(product) || !feeds(norm, "y", product, "a") ||
      norm.tensors.at("x").name != "stream")
    return false;
  make_gemv(product);
  product.fields["norm"] = "1";
  if (norm.fields.contains("gemma")) product.fields["gemma"] = "1";
  product.details["eps"] = norm.details.at("eps");
  product.tensors["a"] = norm.tensors.at("x");
  product.tensors["norm_weight"] = norm.tensors.at("weight");
  product.weights.insert(product.weights.begin(), norm.weights.begin(), norm.weights.end());
  norm = std::move(product);
  return true;
}

bool fold_activation(Call& product, Call& act, bool /*is_last_reader*/) {
  if (act.op != "act_mul" || !suits_gemv(product) || !feeds(product, "c", act, "x")) return false;
  make_gemv(product);
  product.fields["n"] = act.fields.at("inter");
  product.fields["activation"] = act.fields.at("activation");
  if (!act.fields.contains("gated")) product.fields["gated"] = "1";
  product.tensors["c"] = act.tensors.at("y");
  return true;
}

// The product adds to the stream, and the norm stays.
bool move_residual(Call& product, Call& norm, bool /*is_last_reader*/) {
  if (norm.op != "rms_norm" || !norm.fields.contains("residual") || !suits_gemv(product) ||
      !feeds(product, "c", norm, "x"))
    return false;
  make_gemv(product);
  product.fields["residual"] = "1";
  product.tensors["c"] = product.tensors["residual"] = norm.tensors["x"] = activation("stream");
  norm.fields.erase("residual");
  norm.tensors.erase("residual");
  norm.tensors.erase("residual_out");
  return false;
}

}  // namespace

std::vector<Call> fused(std::vector<Call> calls, bool into_products) {
  std::vector folds = {fold_quantising};
  if (into_products) folds.insert(folds.end(), {fold_norm, fold_activation, move_residual});
  std::vector<Call> kept;
  for (size_t i = 0; i < calls.size(); ++i) {
    const bool is_last_reader = !kept.empty() && !has_later_reader(calls, i, kept.back());
    const auto applies = [&](const auto& fold) {
      return fold(kept.back(), calls[i], is_last_reader);
    };
    if (kept.empty() || std::ranges::none_of(folds, applies)) kept.push_back(std::move(calls[i]));
  }
  return kept;
}

}  // namespace pyhip_aot::tools
