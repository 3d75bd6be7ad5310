#include "tools/model/step.h"

#include "tools/model/call_list.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

void add_other_product(CallList& list, const OtherProduct& product) {
  const auto& [module, n, k, has_bias, cut, copied] = product;
  if (cut == Cut::kColumns)
    return list.add_reducing(module, n, list.share(k, module.name), k, has_bias);
  const int64_t own = cut == Cut::kRows ? list.share(n - copied, module.name) + copied : n;
  list.add_joined({{module, own, n}}, k, has_bias);
}

void add_other_norm(CallList& list, const OtherNorm& norm) {
  const int64_t ranks = norm.cut == Cut::kRows ? list.step().tp : 1;
  list.add_norm(norm.name, (norm.rows_a_token + ranks - 1) / ranks, norm.columns);
}

void add_layer(CallList& list, const Layer& layer, bool is_first) {
  const int64_t hidden = list.model().hidden;
  // A norm before a part also adds the last part's result to the stream.
  if (layer.has_norm_before_mixer) list.add_norm("norm", 1, hidden, !is_first);
  if (layer.attention) add_attention(list, *layer.attention);
  if (layer.latent_attention) add_latent_attention(list, *layer.latent_attention);
  if (layer.has_norm_after_mixer) list.add_norm("norm", 1, hidden);

  if (layer.has_norm_before_mlp) list.add_norm("norm", 1, hidden, true);
  if (layer.mlp) add_mlp(list, *layer.mlp, "intermediate_size");
  if (layer.experts) add_experts(list, *layer.experts);
  if (layer.shared_expert) add_mlp(list, *layer.shared_expert, "the shared expert's width");
  if (layer.has_norm_after_mlp) list.add_norm("norm", 1, hidden);

  for (const OtherProduct& product : layer.products) add_other_product(list, product);
  for (const OtherNorm& norm : layer.norms) add_other_norm(list, norm);
  for (const Gap& gap : layer.gaps)
    list.add_gap(gap.instead_of == "none" ? "layers" : gap.instead_of, gap.what);
}

}  // namespace

std::vector<Call> calls_of(const Model& model, const Step& step) {
  CallList list(model, step);
  for (const std::string& tower : model.towers)
    list.add_gap("tower", sprint("no rows are made for the {}", tower));
  for (int64_t number = 0; number < std::ssize(model.layers); ++number) {
    list.start_layer(number);
    add_layer(list, model.layers[number], number == 0);
  }
  list.start_layer(-1);
  if (model.has_final_norm) list.add_norm("norm", 1, model.hidden, true);
  if (const std::optional<OtherProduct>& head = model.head) {
    // Servers pad the vocabulary to share it out.
    list.add_product(head->module, (head->n + step.tp - 1) / step.tp, head->k, head->has_bias);
  }
  return list.take();
}

}  // namespace pyhip_aot::tools
