#include "tools/model/layer_reader.h"

#include <cmath>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

class LayerReader {
 public:
  LayerReader(const Family& family, const Quantisation& quantisation, LayerValues& values,
              Model& model)
      : family_(family),
        quantisation_(quantisation),
        values_(values),
        model_(model),
        prefix_(sprint("{}.{}.", model.layers_module, model.layers.size())) {}

  Layer read() {
    Layer layer = {};
    layer.norm_before_mixer = name_if("norm_before_mixer");
    layer.norm_after_mixer = name_if("norm_after_mixer");
    layer.norm_before_mlp = name_if("norm_before_mlp");
    layer.norm_after_mlp = name_if("norm_after_mlp");
    if (values_.flag("attends")) {
      if (values_.size("kv_rank") > 0) {
        layer.latent_attention = latent_attention();
      } else {
        layer.attention = attention();
      }
    }
    if (values_.flag("dense")) layer.mlp = mlp("mlp", "mlp_width", "mlp_bias");
    if (values_.flag("sparse")) {
      layer.experts = experts();
      if (values_.size("shared_expert_width") > 0)
        layer.shared_expert = mlp("shared_expert", "shared_expert_width", "mlp_bias");
    }
    add_other_parts(layer);
    return layer;
  }

 private:
  Module module(const std::string& name, bool is_quantised_by_default = true) const {
    return {name, quantisation_.scheme_of(name.starts_with("model.") ? name : prefix_ + name,
                                          is_quantised_by_default)};
  }

  std::vector<Module> modules(const std::string& role) const {
    std::vector<Module> all;
    for (const std::string& name : family_.modules.at(role)) all.push_back(module(name));
    return all;
  }

  // For a part whose trait and module have one name.
  std::optional<std::string> name_if(const std::string& role) {
    return values_.flag(role) ? std::optional(family_.modules.at(role)[0]) : std::nullopt;
  }

  // Files have these for each type of layer, or once, or under their older name.
  ConfigJson rotation_parameters(bool is_local) {
    ConfigJson merged = ConfigJson::object();
    const std::string type = values_.word(Expression{"layer_types"});
    for (const char* key : {"rope_parameters", "rope_scaling"}) {
      const ConfigJson& given = first_of(values_.config(), {key});
      const ConfigJson& own = given.contains(type) ? given[type] : given;
      if (!own.is_null() && !own.is_object()) refuse("{} is not an object", key);
      if (own.is_object() && (given.contains(type) || !is_local)) merged.update(own);
    }
    if (merged.empty() && values_.flag("always_scales_rotation")) refuse("it has no rope_scaling");
    return merged;
  }

  size_t rotation(int64_t channels, int64_t head_size) {
    Rotation rotation;
    try {
      const bool is_local = values_.flag("rotates_locally");
      if (channels == head_size && values_.real("partial_rotary_factor") < 1)
        refuse("a {} model has no partial_rotary_factor", family_.name);
      rotation = read_rotation(rotation_parameters(is_local), channels,
                               {values_.real(is_local ? "rope_local_base_freq" : "rope_theta"),
                                values_.size("context"), values_.size("original_context")});
    } catch (const Error& error) {
      model_.obstacles.insert(error.what());
    }
    model_.context = std::max(model_.context, rotation.context);
    if (!contains(model_.rotations, rotation)) model_.rotations.push_back(rotation);
    return std::ranges::find(model_.rotations, rotation) - model_.rotations.begin();
  }

  Attention attention() {
    const int64_t head_size = values_.positive("head_size");
    const int64_t rotary_size = values_.flag("rotates") ? values_.size("rotary_size") : 0;
    const double divisor = values_.real("score_divisor");
    return {.heads = values_.positive("heads"),
            .kv_heads = values_.positive("kv_heads"),
            .head_size = head_size,
            .window = values_.size("window"),
            .chunk = values_.size("chunk"),
            .rotary_size = rotary_size,
            .rotary_style = values_.word("rotary_style"),
            .rotation = rotation(rotary_size, head_size),
            .score_scale = 1 / std::sqrt(divisor > 0 ? divisor : static_cast<double>(head_size)),
            .qk_norm = values_.word("qk_norm"),
            .qk_norms = family_.modules.at("qk_norms"),
            .sinks = name_if("sinks"),
            .is_causal = values_.flag("causal"),
            .has_qkv_bias = values_.flag("input_bias"),
            .has_output_bias = values_.flag("output_bias"),
            .has_query_gate = values_.flag("query_gate"),
            .kv_projections = values_.size("kv_projections"),
            .qkv = modules("qkv"),
            .output = modules("output")[0]};
  }

  LatentAttention latent_attention() {
    const int64_t q_rank = values_.size("q_rank");
    const int64_t nope_size = values_.positive("nope_size");
    const int64_t rope_size = values_.positive("rotary_size");
    const size_t angles = rotation(rope_size, rope_size);
    return {.heads = values_.positive("heads"),
            .q_rank = q_rank,
            .kv_rank = values_.positive("kv_rank"),
            .nope_size = nope_size,
            .rope_size = rope_size,
            .value_size = values_.positive("value_size"),
            .rotary_style = values_.word("rotary_style"),
            .rotation = angles,
            .score_scale =
                model_.rotations[angles].latent_score_gain / std::sqrt(nope_size + rope_size),
            .has_bias = values_.flag("input_bias"),
            .norms = family_.modules.at("latent_norms"),
            .q_down = modules("q_down")[0],
            .q_up = modules(q_rank > 0 ? "q_up" : "qkv")[0],
            .kv_down = modules("kv_down")[0],
            .kv_up = modules("kv_up")[0],
            .output = modules("output")[0]};
  }

  Mlp mlp(const std::string& role, const std::string& width, const std::string& bias) {
    static const std::map<std::string, std::string> kOurNames = {
        {"swish", "silu"},
        {"gelu_python", "gelu"},
        {"gelu_new", "gelu_tanh"},
        {"gelu_fast", "gelu_tanh"},
        {"gelu_pytorch_tanh", "gelu_tanh"}};
    const std::string activation = values_.word("nonlinearity");
    const std::vector<Module> all = modules(role);
    if (all.size() < 2) refuse("the family {} names no down projection for {}", family_.name, role);
    const bool is_gated = values_.flag("gated");
    return {.width = values_.positive(width),
            .activation = kOurNames.contains(activation) ? kOurNames.at(activation) : activation,
            .is_gated = is_gated,
            .has_bias = values_.flag(bias),
            .up = {is_gated ? all.begin() : all.end() - 2, all.end() - 1},
            .down = all.back()};
  }

  Experts experts() {
    return {.count = values_.positive("experts"),
            .per_token = values_.positive("experts_a_token"),
            .input_size = values_.positive("expert_input"),
            .each = mlp("expert", "expert_width", "expert_bias"),
            .router = module(family_.modules.at("router")[0], false),
            .has_router_bias = values_.flag("router_bias"),
            .routes_by_sigmoid = values_.word("routing") == "sigmoid",
            .renormalises = values_.flag("renormalises"),
            .weighs_input = values_.flag("weighs_input"),
            .groups = values_.positive("groups"),
            .groups_a_token = values_.positive("groups_a_token"),
            .routed_scale = values_.real("routed_scale"),
            .interleaved = values_.flag("interleaves_experts")
                               ? family_.modules.at("interleaved_experts")
                               : std::vector<std::string>()};
  }

  Cut cut_of(const FamilyPart& part) {
    const std::string word = values_.word(part.at("cut"));
    return word == "rows" ? Cut::kRows : word == "columns" ? Cut::kColumns : Cut::kNone;
  }

  void add_other_parts(Layer& layer) {
    for (const auto& [name, part] : family_.products) {
      if (!values_.flag(part.at("when"))) continue;
      layer.products.push_back({module(part.at("module").text, values_.flag(part.at("quantised"))),
                                values_.size(part.at("n")), values_.size(part.at("k")),
                                values_.flag(part.at("bias")), cut_of(part),
                                values_.size(part.at("copied"))});
    }
    for (const auto& [name, part] : family_.norms) {
      if (!values_.flag(part.at("when"))) continue;
      layer.norms.push_back(
          {name, values_.size(part.at("rows")), values_.size(part.at("cols")), cut_of(part)});
    }
    for (const auto& [name, part] : family_.gaps) {
      if (values_.flag(part.at("when")))
        layer.gaps.push_back(
            {values_.word(part.at("instead_of")), values_.message(part.at("what"))});
    }
  }

  const Family& family_;
  const Quantisation& quantisation_;
  LayerValues& values_;
  Model& model_;
  std::string prefix_;
};

}  // namespace

void read_layer(const Family& family, const Quantisation& quantisation, LayerValues& values,
                Model& model) {
  model.layers.push_back(LayerReader(family, quantisation, values, model).read());
}

}  // namespace pyhip_aot::tools
