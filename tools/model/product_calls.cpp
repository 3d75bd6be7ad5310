#include "tools/model/product_calls.h"

#include <algorithm>
#include <numeric>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

void check_cut(CallList& list, const Scheme& scheme, int64_t own, int64_t whole) {
  if (own == whole || own % scale_block(scheme) == 0) return;
  list.last().obstacle =
      sprint("--tp leaves a rank {} of {} channels, which splits a block of {} that shares a scale",
             own, whole, scale_block(scheme));
}

bool can_join(const CallList& list, const std::vector<ModuleRows>& parts) {
  const Scheme& scheme = parts[0].module.scheme;
  if (parts[0].module.name == parts.back().module.name) return true;
  if (std::ranges::any_of(parts, [&](auto& part) { return part.module.scheme != scheme; }))
    return false;
  if (scheme.weights == Scheme::Weights::kFp8Block) {
    return std::all_of(parts.begin(), parts.end() - 1,
                       [&](auto& part) { return part.whole % scale_block(scheme) == 0; });
  }
  return list.step().joins_own_terms ||
         (scheme.weights != Scheme::Weights::kNvfp4 && !scheme.is_reordered);
}

// Adds the calls that make a product's `a` from its input.
void prepare_input(CallList& list, Call& product, const Scheme& scheme, int64_t k,
                   const ProductUse& use) {
  const CallList::Sizes sizes = {{"m", list.rows()}, {"k", k}};
  Operand& a = product.tensors["a"] = activation(use.input);
  if (scheme.is_reordered) {
    list.add(product.name, "gather_columns", sizes,
             {{"x", a}, {"order", list.weight(use.name + "_order")}, {"y", activation("sorted")}});
    a = activation("sorted");
  }
  if (product.op == "gemm_nvfp4" && scheme.quantises_input)
    list.add(product.name, "quantize", sizes).fields["format"] = "nvfp4";
  if (!product.fields.contains("scaling")) return;

  Call::Fields& fields =
      list.add(product.name, "quantize", sizes,
               {{"x", a}, {"y", activation("codes")}, {"scale", activation("scales")}})
          .fields;
  a = activation("codes");
  product.tensors["a_scale"] = activation("scales");
  fields["scaling"] = scheme.has_static_input_scale ? "static" : product.fields["scaling"];
  fields["format"] = product.op == "gemm_int8" ? "int8" : kTargetFp8;
  if (scheme.has_power_of_two_scales) fields["scale_rounding"] = "pow2";
  if (scheme.has_static_input_scale && product.fields["scaling"] == "row")
    product.difference = "the input's one scale is repeated for each of its rows";
}

void add_one_product(CallList& list, const std::vector<ModuleRows>& parts, int64_t k,
                     const ProductUse& use) {
  const Scheme& stored = parts[0].module.scheme;
  const Scheme scheme = scheme_in_step(list, stored);
  std::vector<std::string> names;
  int64_t n = 0;
  for (const ModuleRows& part : parts) {
    if (!contains(names, part.module.name)) names.push_back(part.module.name);
    n += part.own;
  }
  Call call = product_call({join(names, " + "), scheme}, list.step().dtype, list.rows(), n, k,
                           use.has_bias);
  if (use.is_f32 && list.is_run()) call.fields["out_dtype"] = "f32";
  if (!use.activation.empty()) call.fields["activation"] = use.activation;
  if (use.output.stride != 0) set_sizes(call.details, {{"ldc", use.output.stride}});
  prepare_input(list, call, scheme, k, use);

  list.give_weight(
      call, "b", use.name,
      Matrix{stored_parts(list, parts), k, stored, use.has_bias, own_group(scheme, k)});
  call.tensors["c"] = use.output.at();
  if (use.has_bias) call.tensors["bias"] = list.weight(use.name + "_bias");
  if (call.op != "gemm") call.tensors["b_scale"] = list.weight(use.name + "_scale");
  if (call.op == "gemm_nvfp4") call.tensors["alpha"] = list.weight(use.name + "_alpha");
  if (scheme.has_zeros) call.tensors["b_zero"] = list.weight(use.name + "_zero");
  list.add(std::move(call));
  // Only FP8's blocks span rows.
  if (scheme.weights != Scheme::Weights::kFp8Block) return;
  for (const ModuleRows& part : parts) check_cut(list, scheme, part.own, part.whole);
}

}  // namespace

Scheme scheme_in_step(const CallList& list, Scheme scheme) {
  using enum Scheme::Weights;
  if (!list.is_run()) return scheme;
  if (scheme.weights == kFp8Tensor) scheme.weights = kFp8Row;
  if (scheme.weights == kInt8Tensor) scheme.weights = kInt8Row;
  if (scheme.weights == kNvfp4) scheme.quantises_input = false;
  scheme.has_static_input_scale = false;
  return scheme;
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

Call product_call(const Module& module, const std::string& dtype, int64_t m, int64_t n, int64_t k,
                  bool has_bias) {
  using enum Scheme::Weights;
  static const std::map<Scheme::Weights, std::string> kScalings = {{kFp8Tensor, "tensor"},
                                                                   {kFp8Row, "row"},
                                                                   {kFp8Block, "block"},
                                                                   {kInt8Tensor, "tensor"},
                                                                   {kInt8Row, "row"}};
  const Scheme& scheme = module.scheme;
  Call call = {.name = module.name, .op = "gemm", .obstacle = obstacle_to(scheme, dtype)};
  set_sizes(call.fields, {{"m", m}, {"n", n}, {"k", k}});
  if (has_bias) call.fields["bias"] = "1";
  if (dtype != "bf16")
    call.fields[scheme.weights == kPlain || scheme.weights == kInt4 ? "dtype" : "out_dtype"] =
        dtype;
  if (scheme.weights == kNvfp4) call.op = "gemm_nvfp4";
  if (scheme.weights == kMxfp4) call.op = "gemm_mxfp4";
  if (scheme.weights == kInt4) {
    call.op = "gemm_int4";
    call.fields["group"] = std::to_string(own_group(scheme, k));
  } else if (!scheme.quantises_input) {
    call.fields["a_format"] = "unquantised";
    if (dtype != "bf16" && call.obstacle.empty())
      call.obstacle = sprint("{} takes bf16 activations, not {}; dtype=bf16 serves the model so",
                             call.op, dtype);
  }
  if (kScalings.contains(scheme.weights)) {
    const bool is_int8 = scheme.weights == kInt8Tensor || scheme.weights == kInt8Row;
    call.op = is_int8 ? "gemm_int8" : "gemm_fp8";
    call.fields["scaling"] = kScalings.at(scheme.weights);
    if (!is_int8) call.fields["dtype"] = kTargetFp8;
  }
  return call;
}

std::vector<Matrix::Part> stored_parts(const CallList& list, const std::vector<ModuleRows>& parts) {
  std::vector<Matrix::Part> stored;
  for (const ModuleRows& part : parts) {
    const std::string path = list.path(part.module.name);
    if (stored.empty() || stored.back().module != path) stored.push_back({path, 0});
    stored.back().rows += part.own;
  }
  return stored;
}

void add_joined(CallList& list, const std::vector<ModuleRows>& parts, int64_t k,
                const ProductUse& use) {
  if (can_join(list, parts)) return add_one_product(list, parts, k, use);
  ProductUse own = use;
  if (use.output.stride == 0) {
    for (const ModuleRows& part : parts) own.output.stride += part.own;
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    own.name = sprint("{}_{}", use.name, i);
    add_one_product(list, {parts[i]}, k, own);
    own.output.first += parts[i].own;
  }
}

void add_reducing(CallList& list, const Module& module, int64_t n, int64_t k, int64_t whole_k,
                  const ProductUse& use) {
  add_one_product(list, {{module, n, n}}, k, use);
  if (module.scheme.is_reordered && k != whole_k) {
    list.last().fields["group"] = "32";
    list.last().difference =
        "a rank holds a part of each desc_act group, and padding them makes its k longer than this";
  }
  check_cut(list, module.scheme, k, whole_k);
}

}  // namespace pyhip_aot::tools
