// The calls of a layer's MLP, and of its routed experts.
#include <algorithm>
#include <array>

#include "tools/model/call_list.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

struct OwnWidth {
  int64_t width;
  std::string difference;
};

// A share that would split a block of scales is given whole blocks, and the rest is zeros.
OwnWidth own_width(const Mlp& mlp, int64_t ranks, std::string_view what) {
  const int64_t width = equal_share(mlp.width, ranks, what, "--tp");
  const int64_t block = std::max(scale_block(mlp.up[0].scheme), scale_block(mlp.down.scheme));
  const int64_t padded = (width + block - 1) / block * block;
  if (ranks == 1 || padded == width) return {width, ""};
  return {padded, sprint("a rank's width of {} is padded to {}, so that no block of {} that shares "
                         "a scale is split",
                         width, padded, block)};
}

void add_routing(CallList& list, const Experts& experts) {
  const bool is_sigmoid = experts.routes_by_sigmoid;
  Call& call = list.add(
      "routing", is_sigmoid ? "topk_sigmoid" : "topk_softmax",
      {{"tokens", list.step().tokens}, {"experts", experts.count}, {"topk", experts.per_token}});
  if (!is_sigmoid) {
    call.fields["renormalize"] = experts.renormalises ? "1" : "0";
    return;
  }
  call.fields["groups"] = std::to_string(experts.groups);
  call.fields["topk_groups"] = std::to_string(experts.groups_a_token);
  if (experts.weighs_input && experts.per_token == 1) {
    call.difference =
        "topk_sigmoid gives the one expert a weight of 1; the caller scales its input by the "
        "sigmoid";
  } else if (!experts.renormalises) {
    call.obstacle =
        "topk_sigmoid always renormalises its weights, and this model does not (norm_topk_prob)";
  }
}

std::string quant_of(const Scheme& scheme) {
  using enum Scheme::Weights;
  static const std::map<Scheme::Weights, std::string> kNames = {
      {kPlain, "none"},         {kFp8Tensor, "fp8_tensor"}, {kFp8Row, "fp8_row"},
      {kFp8Block, "fp8_block"}, {kMxfp4, "mxfp4"},          {kNvfp4, "nvfp4_weights"},
      {kInt8Tensor, "int8"},    {kInt8Row, "int8"},         {kInt4, "int4"},
      {kOther, "other"}};
  return scheme.weights == kMxfp4 && !scheme.quantises_input ? "mxfp4_weights"
                                                             : kNames.at(scheme.weights);
}

// Where moe is at least as exact as the checkpoint asks.
std::string difference_in_moe(const Scheme& scheme) {
  if (scheme.weights == Scheme::Weights::kNvfp4 && scheme.quantises_input)
    return "moe leaves the activations of NVFP4 experts in 16 bits";
  if (scheme.weights == Scheme::Weights::kInt8Tensor)
    return "each INT8 expert's one scale is repeated for its rows, and moe scales each token";
  return scheme.has_static_input_scale
             ? "moe finds the activations' scales itself, and takes no static ones"
             : "";
}

std::string obstacle_to_moe(const Experts& experts, const std::string& dtype) {
  const Scheme& scheme = experts.each.down.scheme;
  if (std::ranges::any_of(experts.each.up, [&](const Module& up) { return up.scheme != scheme; }))
    return "moe takes one kind of weights, and these experts' projections differ";
  if (experts.weighs_input && experts.per_token > 1)
    return "moe weighs each expert's result, and this model weighs its input";
  if (scheme.is_reordered)
    return "moe takes no desc_act, which orders each expert's columns differently";
  return obstacle_to(scheme, dtype);
}

}  // namespace

void add_mlp(CallList& list, const Mlp& mlp, std::string_view width_key) {
  const int64_t hidden = list.model().hidden;
  const auto [width, difference] = own_width(mlp, list.step().tp, width_key);
  std::vector<CallList::Rows> parts = {{mlp.up.front(), width, mlp.width}};
  if (mlp.is_gated) parts.push_back({mlp.up.back(), width, mlp.width});
  list.add_joined(parts, hidden, mlp.has_bias);
  if (!difference.empty()) list.last().difference = difference;

  if (mlp.is_gated) {
    list.add("activation", "act_mul", {{"tokens", list.step().tokens}, {"inter", width}})
        .fields["activation"] = mlp.activation;
  } else if (contains(std::array{"relu", "silu", "gelu", "gelu_tanh"}, mlp.activation)) {
    list.last().fields["activation"] = mlp.activation;
  } else if (mlp.activation == "relu2") {
    list.add("activation", "act_mul",
             {{"tokens", list.step().tokens}, {"inter", width}, {"gated", 0}})
        .fields["activation"] = mlp.activation;
  } else {
    list.add_gap("activation", sprint("no op computes the activation {}", mlp.activation));
  }
  if (difference.empty())
    return list.add_reducing(mlp.down, hidden, width, mlp.width, mlp.has_bias);
  list.add_product(mlp.down, hidden, width, mlp.has_bias).difference = difference;
}

void add_experts(CallList& list, const Experts& experts) {
  const Step& step = list.step();
  list.add_product(experts.router, experts.count, list.model().hidden, experts.has_router_bias);
  if (!list.lacks("routing")) add_routing(list, experts);
  if (list.lacks("experts")) return;

  // The ranks that share out the experts do not also cut them.
  const int64_t cuts = step.tp > step.ep ? equal_share(step.tp, step.ep, "--tp", "--ep") : 1;
  const Mlp& each = experts.each;
  const auto [width, difference] = own_width(each, cuts, "an expert's width");
  Call& call = list.add("experts", "moe",
                        {{"tokens", step.tokens},
                         {"hidden", experts.input_size},
                         {"inter", width},
                         {"experts", equal_share(experts.count, step.ep, "the experts", "--ep")},
                         {"global_experts", experts.count},
                         {"topk", experts.per_token},
                         {"gated", each.is_gated ? 1 : 0}});
  call.fields["activation"] = each.activation;
  call.fields["quant"] = quant_of(each.down.scheme);
  if (call.fields["quant"].starts_with("fp8") && each.down.scheme.has_power_of_two_scales)
    call.fields["scale_rounding"] = "pow2";
  call.obstacle = obstacle_to_moe(experts, step.dtype);
  if (const Scheme& scheme = each.down.scheme; scheme.weights == Scheme::Weights::kInt4) {
    const int64_t whole_rows = (std::max(width, experts.input_size) + 31) / 32 * 32;
    call.fields["group"] =
        std::to_string(scheme.group == 0 ? whole_rows
                                         : std::min(own_group(scheme, width),
                                                    own_group(scheme, experts.input_size)));
  }
  call.difference = difference.empty() ? difference_in_moe(each.down.scheme) : difference;
  const int64_t m = ((step.tokens * experts.per_token) + experts.count - 1) / experts.count;
  call.products = {list.product(each.up.back(), m, (each.is_gated ? 2 : 1) * width,
                                experts.input_size, each.has_bias),
                   list.product(each.down, m, experts.input_size, width, each.has_bias)};
}

}  // namespace pyhip_aot::tools
