#include "tools/model/call_list.h"

#include <algorithm>
#include <numeric>

#include "tools/support/text.h"

namespace pyhip_aot::tools {

int64_t equal_share(int64_t whole, int64_t ranks, std::string_view what, std::string_view flag) {
  if (whole % ranks != 0)
    refuse("{} does not divide {} ({}) into {} equal shares", flag, what, whole, ranks);
  return whole / ranks;
}

int64_t scale_block(const Scheme& scheme) {
  using enum Scheme::Weights;
  return scheme.weights == kFp8Block                           ? 128
         : scheme.weights == kMxfp4 || scheme.weights == kInt4 ? 32
         : scheme.weights == kNvfp4                            ? 16
                                                               : 1;
}

int64_t own_group(const Scheme& scheme, int64_t k) {
  return scheme.group == 0 ? k : std::max<int64_t>(std::gcd(scheme.group, k), 32);
}

std::string obstacle_to(const Scheme& scheme, const std::string& dtype) {
  if (scheme.weights == Scheme::Weights::kOther)
    return sprint("no op takes {} weights", scheme.name);
  if (scheme.weights == Scheme::Weights::kMxfp4 && dtype != "bf16")
    return sprint("MXFP4 weights take bf16 activations, not {}; dtype=bf16 serves the model so",
                  dtype);
  return "";
}

int64_t CallList::share(int64_t whole, std::string_view what) const {
  return equal_share(whole, step_.tp, what, "--tp");
}

void CallList::start_layer(int64_t number) { layer_ = number; }

bool CallList::lacks(std::string_view part) const {
  return std::ranges::any_of(model_.layers.at(layer_).gaps,
                             [&](const Gap& gap) { return gap.instead_of == part; });
}

Call& CallList::add(const std::string& name, const std::string& op, const Sizes& sizes) {
  Call& call = calls_.emplace_back(
      Call{.layer = layer_, .name = name, .op = op, .is_alternative = are_alternatives_});
  for (const auto& [field, size] : sizes) call.fields[field] = std::to_string(size);
  if (step_.dtype != "bf16") call.fields["dtype"] = step_.dtype;
  return call;
}

void CallList::add_gap(const std::string& name, const std::string& what) {
  calls_.push_back({.layer = layer_, .name = name, .op = "", .obstacle = what});
}

void CallList::add_norm(const std::string& name, int64_t rows_a_token, int64_t columns,
                        bool adds_residual) {
  const bool is_rms = model_.norm != "layer";
  Call& call = add(name, is_rms ? "rms_norm" : "layer_norm",
                   {{"rows", step_.tokens * rows_a_token}, {"cols", columns}});
  if (is_rms && adds_residual) call.fields["residual"] = "1";
  if (model_.norm == "gemma") call.fields["gemma"] = "1";
}

Call CallList::product(const Module& module, int64_t m, int64_t n, int64_t k, bool has_bias) const {
  using enum Scheme::Weights;
  static const std::map<Scheme::Weights, std::string> kScalings = {{kFp8Tensor, "tensor"},
                                                                   {kFp8Row, "row"},
                                                                   {kFp8Block, "block"},
                                                                   {kInt8Tensor, "tensor"},
                                                                   {kInt8Row, "row"}};
  const Scheme& scheme = module.scheme;
  Call call = {
      .layer = layer_,
      .name = module.name,
      .op = "gemm",
      .fields = {{"m", std::to_string(m)}, {"n", std::to_string(n)}, {"k", std::to_string(k)}},
      .obstacle = obstacle_to(scheme, step_.dtype),
      .is_alternative = are_alternatives_};
  if (has_bias) call.fields["bias"] = "1";
  if (step_.dtype != "bf16")
    call.fields[scheme.weights == kPlain || scheme.weights == kInt4 ? "dtype" : "out_dtype"] =
        step_.dtype;
  if (scheme.weights == kNvfp4) call.op = "gemm_nvfp4";
  if (scheme.weights == kMxfp4) call.op = "gemm_mxfp4";
  if (scheme.weights == kInt4) {
    call.op = "gemm_int4";
    call.fields["group"] = std::to_string(own_group(scheme, k));
  } else if (!scheme.quantises_input) {
    call.fields["a_format"] = "unquantised";
    if (step_.dtype != "bf16" && call.obstacle.empty())
      call.obstacle = sprint("{} takes bf16 activations, not {}; dtype=bf16 serves the model so",
                             call.op, step_.dtype);
  }
  if (kScalings.contains(scheme.weights)) {
    call.op =
        scheme.weights == kInt8Tensor || scheme.weights == kInt8Row ? "gemm_int8" : "gemm_fp8";
    call.fields["scaling"] = kScalings.at(scheme.weights);
  }
  return call;
}

Call& CallList::add_product(const Module& module, int64_t n, int64_t k, bool has_bias) {
  Call call = product(module, step_.tokens, n, k, has_bias);
  const Scheme& scheme = module.scheme;
  const Sizes input = {{"m", step_.tokens}, {"k", k}};
  if (scheme.is_reordered) add(module.name, "gather_columns", input);
  if (call.op == "gemm_nvfp4" && scheme.quantises_input)
    add(module.name, "quantize", input).fields["format"] = "nvfp4";
  if (call.fields.contains("scaling")) {
    Call::Fields& fields = add(module.name, "quantize", input).fields;
    fields["scaling"] = scheme.has_static_input_scale ? "static" : call.fields["scaling"];
    if (call.op == "gemm_int8") fields["format"] = "int8";
    if (scheme.has_power_of_two_scales) fields["scale_rounding"] = "pow2";
    if (scheme.has_static_input_scale && call.fields["scaling"] == "row")
      call.difference = "the input's one scale is repeated for each of its rows";
  }
  return calls_.emplace_back(std::move(call));
}

void CallList::check_cut(const Scheme& scheme, int64_t own, int64_t whole) {
  if (own == whole || own % scale_block(scheme) == 0) return;
  last().obstacle =
      sprint("--tp leaves a rank {} of {} channels, which splits a block of {} that shares a scale",
             own, whole, scale_block(scheme));
}

void CallList::add_joined(const std::vector<Rows>& parts, int64_t k, bool has_bias) {
  const Scheme& scheme = parts[0].module.scheme;
  if (std::ranges::any_of(parts, [&](const Rows& part) { return part.module.scheme != scheme; })) {
    for (const Rows& part : parts) add_joined({part}, k, has_bias);
    return;
  }
  std::vector<std::string> names;
  int64_t n = 0;
  for (const Rows& part : parts) {
    if (!contains(names, part.module.name)) names.push_back(part.module.name);
    n += part.own;
  }
  add_product({join(names, " + "), scheme}, n, k, has_bias);
  // Only FP8's blocks span rows.
  if (scheme.weights != Scheme::Weights::kFp8Block) return;
  for (const Rows& part : parts) check_cut(scheme, part.own, part.whole);
}

void CallList::add_reducing(const Module& module, int64_t n, int64_t k, int64_t whole_k,
                            bool has_bias) {
  Call& call = add_product(module, n, k, has_bias);
  if (module.scheme.is_reordered && k != whole_k) {
    call.fields["group"] = "32";
    call.difference =
        "a rank holds a part of each desc_act group, and padding them makes its k longer than this";
  }
  check_cut(module.scheme, k, whole_k);
}

}  // namespace pyhip_aot::tools
