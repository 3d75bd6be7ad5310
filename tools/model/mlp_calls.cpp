// The calls of a layer's MLP, and of its routed experts.
#include <algorithm>
#include <array>

#include "tools/model/product_calls.h"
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

// A shared expert takes a slot after the routed ones, which routing never writes.
Call::Tensors routes(const CallList& list, bool has_shared_slot) {
  const auto of = [&](const char* name) {
    return has_shared_slot ? list.weight(name) : activation(name);
  };
  return {{"topk_ids", of("route_ids")}, {"topk_weight", of("route_weights")}};
}

void add_routing(CallList& list, const Experts& experts, bool has_shared_slot) {
  const bool is_sigmoid = experts.routes_by_sigmoid;
  Call& call = list.add(
      "routing", is_sigmoid ? "topk_sigmoid" : "topk_softmax",
      {{"tokens", list.step().tokens}, {"experts", experts.count}, {"topk", experts.per_token}},
      routes(list, has_shared_slot));
  call.tensors["logits"] = activation("route_logits");
  if (list.is_run()) call.fields["dtype"] = "f32";
  if (has_shared_slot) {
    set_sizes(call.details,
              {{"ld_ids", experts.per_token + 1}, {"ld_weight", experts.per_token + 1}});
    list.give_weight(call, "topk_ids", "route_ids", Pattern{{static_cast<float>(experts.count)}});
    list.give_weight(call, "topk_weight", "route_weights", Pattern{{1}});
  }
  if (!is_sigmoid) {
    call.fields["renormalize"] = experts.renormalises ? "1" : "0";
    return;
  }
  call.details["routed_scale"] = spelt(experts.routed_scale);
  list.give_weight(call, "bias", "route_offsets",
                   Vector{list.path(experts.router.name) + ".e_score_correction_bias", 0});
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

std::vector<ModuleRows> up_rows(const Mlp& mlp, int64_t width) {
  std::vector<ModuleRows> parts = {{mlp.up.front(), width, mlp.width}};
  if (mlp.is_gated) parts.push_back({mlp.up.back(), width, mlp.width});
  return parts;
}

bool is_one_more_expert(const Mlp& shared, const Experts& experts) {
  const Mlp& each = experts.each;
  const auto is_alike = [&](const Module& module) { return module.scheme == each.down.scheme; };
  return shared.width == each.width && shared.has_bias == each.has_bias && is_alike(shared.down) &&
         std::ranges::all_of(shared.up, is_alike);
}

// `shared` is null unless it takes a slot.
void give_experts(const CallList& list, Call& call, const Experts& experts, const Mlp* shared,
                  int64_t width) {
  const Mlp& each = experts.each;
  const Scheme& scheme = each.down.scheme;
  const int64_t group = call.fields.contains("group") ? std::stoll(call.fields["group"]) : 0;
  for (const bool is_up : {true, false}) {
    const auto parts_of = [&](const Mlp& mlp) {
      const std::vector<ModuleRows> down = {{mlp.down, experts.input_size, experts.input_size}};
      return stored_parts(list, is_up ? up_rows(mlp, width) : down);
    };
    ExpertMatrices matrices = {
        {parts_of(each), is_up ? experts.input_size : width, scheme, each.has_bias, group},
        experts.count};
    if (shared != nullptr) matrices.shared = parts_of(*shared);
    if (!experts.interleaved.empty())
      matrices.interleaved = list.path(experts.interleaved.at(is_up ? 0 : 1));
    const std::string name = is_up ? "w1" : "w2";
    list.give_weight(call, name, name, std::move(matrices));
    const auto give = [&](const char* part) {
      call.tensors[name + part] = list.weight(name + part);
    };
    if (scheme.weights != Scheme::Weights::kPlain) give("_scale");
    if (scheme.weights == Scheme::Weights::kNvfp4) give("_alpha");
    if (scheme.has_zeros) give("_zero");
    if (each.has_bias) call.tensors[is_up ? "b1" : "b2"] = list.weight(name + "_bias");
  }
}

void add_moe(CallList& list, const Experts& experts, const Mlp* shared) {
  const Step& step = list.step();
  // The ranks that share out the experts do not also cut them.
  const int64_t cuts = step.tp > step.ep ? equal_share(step.tp, step.ep, "--tp", "--ep") : 1;
  const Mlp& each = experts.each;
  const Scheme scheme = scheme_in_step(list, each.down.scheme);
  const auto [width, difference] = own_width(each, cuts, "an expert's width");
  const int64_t more = shared != nullptr ? 1 : 0;
  Call& call =
      list.add("experts", "moe",
               {{"tokens", step.tokens},
                {"hidden", experts.input_size},
                {"inter", width},
                {"experts", equal_share(experts.count, step.ep, "the experts", "--ep") + more},
                {"global_experts", experts.count + more},
                {"topk", experts.per_token + more},
                {"gated", each.is_gated ? 1 : 0}},
               routes(list, shared != nullptr));
  call.tensors.insert({{"x", activation("mlp_input")}, {"y", activation("update")}});
  call.fields["activation"] = each.activation;
  call.fields["quant"] = quant_of(scheme);
  if (call.fields["quant"].starts_with("fp8")) {
    call.fields["fp8_format"] = kTargetFp8;
    if (scheme.has_power_of_two_scales) call.fields["scale_rounding"] = "pow2";
  }
  if (scheme.weights == Scheme::Weights::kInt4) {
    const int64_t whole_rows = (std::max(width, experts.input_size) + 31) / 32 * 32;
    call.fields["group"] =
        std::to_string(scheme.group == 0 ? whole_rows
                                         : std::min(own_group(scheme, width),
                                                    own_group(scheme, experts.input_size)));
  }
  give_experts(list, call, experts, shared, width);
  call.obstacle = obstacle_to_moe(experts, step.dtype);
  call.difference = difference.empty() ? difference_in_moe(scheme) : difference;
  const int64_t m = ((step.tokens * experts.per_token) + experts.count - 1) / experts.count;
  call.products = {
      product_call(each.up.back(), step.dtype, m, (each.is_gated ? 2 : 1) * width,
                   experts.input_size, each.has_bias),
      product_call(each.down, step.dtype, m, experts.input_size, width, each.has_bias)};
}

// No op only adds, so a norm whose result goes unused puts the experts' update in the stream.
void add_sum_for_shared_expert(CallList& list) {
  Call& call = list.add_norm("sum", 1, list.model().hidden);
  call.tensors = {{"weight", list.weight("mlp_norm")}, {"y", activation("unused")}};
  add_to_stream(call);
}

}  // namespace

void add_mlp(CallList& list, const Mlp& mlp, std::string_view width_key) {
  const int64_t hidden = list.model().hidden;
  const auto [width, difference] = own_width(mlp, list.step().tp, width_key);
  const bool ends_the_product =
      !mlp.is_gated && contains(std::array{"relu", "silu", "gelu", "gelu_tanh"}, mlp.activation);
  add_joined(list, up_rows(mlp, width), hidden,
             {.name = "gate_up",
              .input = "mlp_input",
              .output = {ends_the_product ? "activated" : "gate_up"},
              .has_bias = mlp.has_bias,
              .activation = ends_the_product ? mlp.activation : ""});
  if (!difference.empty()) list.last().difference = difference;

  if (mlp.is_gated || mlp.activation == "relu2") {
    Call& call =
        list.add("activation", "act_mul", {{"tokens", list.step().tokens}, {"inter", width}},
                 {{"x", activation("gate_up")}, {"y", activation("activated")}});
    call.fields["activation"] = mlp.activation;
    if (!mlp.is_gated) call.fields["gated"] = "0";
  } else if (!ends_the_product) {
    list.add_gap("activation", sprint("no op computes the activation {}", mlp.activation));
  }
  add_reducing(list, mlp.down, hidden, width, difference.empty() ? mlp.width : width,
               {"down", "activated", {"update"}, mlp.has_bias});
  if (!difference.empty()) list.last().difference = difference;
}

void add_experts(CallList& list, const Experts& experts, const std::optional<Mlp>& shared) {
  const bool takes_a_slot =
      list.is_run() && list.step().ep == 1 && shared && is_one_more_expert(*shared, experts);
  add_joined(list, {{experts.router, experts.count, experts.count}}, list.model().hidden,
             {.name = "router",
              .input = "mlp_input",
              .output = {"route_logits"},
              .has_bias = experts.has_router_bias,
              .is_f32 = true});
  if (!list.lacks("routing")) add_routing(list, experts, takes_a_slot);
  if (!list.lacks("experts")) add_moe(list, experts, takes_a_slot ? &*shared : nullptr);
  if (!shared || takes_a_slot) return;
  if (list.is_run()) add_sum_for_shared_expert(list);
  add_mlp(list, *shared, "the shared expert's width");
}

}  // namespace pyhip_aot::tools
