#include "tools/model/step.h"

#include "tools/model/product_calls.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

void add_other_product(CallList& list, const OtherProduct& product) {
  const auto& [module, n, k, has_bias, cut, copied] = product;
  if (cut == Cut::kColumns)
    return add_reducing(list, module, n, list.share(k, module.name), k, {.has_bias = has_bias});
  const int64_t own = cut == Cut::kRows ? list.share(n - copied, module.name) + copied : n;
  add_joined(list, {{module, own, n}}, k, {.has_bias = has_bias});
}

void add_other_norm(CallList& list, const OtherNorm& norm) {
  const int64_t ranks = norm.cut == Cut::kRows ? list.step().tp : 1;
  list.add_norm(norm.name, (norm.rows_a_token + ranks - 1) / ranks, norm.columns);
}

// It also adds the last part's update to the stream.
void add_norm_before(CallList& list, const std::string& name, const std::string& module,
                     const std::string& result, bool is_first = false) {
  Call& call = list.add_norm("norm", 1, list.model().hidden);
  call.tensors = {{"x", activation("stream")}, {"y", activation(result)}};
  list.give_gains(call, "weight", name, module);
  if (!is_first && call.op == "rms_norm") add_to_stream(call);
}

void add_norm_after(CallList& list, const std::string& name, const std::string& module) {
  Call& call = list.add_norm("norm", 1, list.model().hidden);
  call.tensors = {{"x", activation("update")}, {"y", activation("update")}};
  list.give_gains(call, "weight", name, module);
}

void add_layer(CallList& list, const Layer& layer, bool is_first) {
  if (layer.norm_before_mixer)
    add_norm_before(list, "attention_norm", *layer.norm_before_mixer, "mixer_input", is_first);
  if (layer.attention) add_attention(list, *layer.attention);
  if (layer.latent_attention) add_latent_attention(list, *layer.latent_attention);
  if (layer.norm_after_mixer) add_norm_after(list, "attended_norm", *layer.norm_after_mixer);

  if (layer.norm_before_mlp) add_norm_before(list, "mlp_norm", *layer.norm_before_mlp, "mlp_input");
  if (layer.mlp) add_mlp(list, *layer.mlp, "intermediate_size");
  if (layer.experts) add_experts(list, *layer.experts, layer.shared_expert);
  if (layer.norm_after_mlp) add_norm_after(list, "update_norm", *layer.norm_after_mlp);

  for (const OtherProduct& product : layer.products) add_other_product(list, product);
  for (const OtherNorm& norm : layer.norms) add_other_norm(list, norm);
  for (const Gap& gap : layer.gaps)
    list.add_gap(gap.instead_of == "none" ? "layers" : gap.instead_of, gap.what);
}

// Servers pad the vocabulary to share it out.
int64_t own_vocabulary(const CallList& list) {
  return (list.model().vocabulary() + list.step().tp - 1) / list.step().tp;
}

void add_embedding(CallList& list) {
  const Model& model = list.model();
  const Step& step = list.step();
  const int64_t vocabulary = own_vocabulary(list);
  Call& call = list.add(
      "embedding", "embedding",
      {{"tokens", step.tokens}, {"vocab", vocabulary}, {"hidden", model.hidden}},
      {{"ids", step.is_prompt ? input("tokens") : activation("ids")}, {"y", activation("stream")}});
  call.details["scale"] = spelt(model.embedding_scale);
  list.give_weight(call, "table", "embedding",
                   Matrix{{{model.embedding, vocabulary}}, model.hidden, {}});
}

// Of prompts, only each one's last token goes on to the head.
void add_last_states(CallList& list, const std::string& final_norm) {
  const Model& model = list.model();
  const Step& step = list.step();
  add_norm_before(list, "final_norm", final_norm, step.is_prompt ? "states" : "last_states");
  if (!step.is_prompt) return;
  list.add("last tokens", "embedding",
           {{"tokens", step.sequences}, {"vocab", step.tokens}, {"hidden", model.hidden}},
           {{"table", activation("states")},
            {"ids", input("last_rows")},
            {"y", activation("last_states", step.first_sequence * model.hidden)}});
}

void add_drawing(CallList& list, const OtherProduct& head) {
  const Step& step = list.step();
  const bool is_tied = head.module.name == list.model().embedding;
  list.start_head();
  add_joined(list, {{head.module, own_vocabulary(list), head.n}}, head.k,
             {.name = is_tied ? "embedding" : "head",
              .input = "last_states",
              .output = {"logits"},
              .has_bias = head.has_bias,
              .is_f32 = true});
  const CallList::Sizes sizes = {{"rows", step.sequences}, {"vocab", head.n}};
  Operand logits = activation("logits");
  if (step.repetition_penalty != 1) {
    Call& call = list.add("penalty", "repetition_penalty", sizes,
                          {{"logits", logits},
                           {"ids", activation("ids")},
                           {"seen", list.cache("seen")},
                           {"y", activation("penalised")}});
    call.fields["dtype"] = "f32";
    call.details["penalty"] = spelt(step.repetition_penalty);
    logits = activation("penalised");
  }
  Call& call =
      list.add("sample", "sample", sizes, {{"logits", logits}, {"ids", activation("ids")}});
  call.fields["dtype"] = "f32";
  for (const char* name : {"temperature", "top_p", "min_p", "top_k", "seeds"})
    call.tensors.emplace(name, input(name));
  call.tensors.emplace("positions", input("draws"));
}

}  // namespace

std::vector<int64_t> contexts_of(const Model& model) {
  constexpr int64_t kFactor = 8;
  constexpr int64_t kLongest = int64_t{1} << 24;
  const int64_t longest = std::min(model.context > 0 ? model.context : kUsualContext, kLongest);
  std::vector<int64_t> contexts;
  for (int64_t keys = kUsualContext; keys < longest; keys *= kFactor) contexts.push_back(keys);
  contexts.push_back((longest + kPageSize - 1) / kPageSize * kPageSize);
  return contexts;
}

Step plain_step(const std::string& dtype, int64_t tokens, bool is_prompt, int64_t context) {
  const int64_t sequences = is_prompt ? 1 : tokens;
  return {.dtype = dtype,
          .tokens = tokens,
          .is_prompt = is_prompt,
          .sequences = sequences,
          .longest_query = tokens / sequences,
          .context = context,
          .pages = sequences * context / kPageSize};
}

std::vector<Call> calls_of(const Model& model, const Step& step) {
  CallList list(model, step);
  if (list.is_run() && model.head && model.final_norm) add_embedding(list);
  for (const std::string& tower : model.towers) {
    if (!list.is_run()) list.add_gap("tower", sprint("no rows are made for the {}", tower));
  }
  for (int64_t number = 0; number < std::ssize(model.layers); ++number) {
    list.start_layer(number);
    add_layer(list, model.layers[number], number == 0);
  }
  list.start_layer(-1);
  if (list.is_run() && model.head && model.final_norm) {
    add_last_states(list, *model.final_norm);
    add_drawing(list, *model.head);
  } else if (!list.is_run()) {
    if (model.final_norm) add_norm_before(list, "final_norm", *model.final_norm, "states");
    if (const std::optional<OtherProduct>& head = model.head) {
      const int64_t rows = own_vocabulary(list);
      add_joined(list, {{head->module, rows, rows}}, head->k, {.has_bias = head->has_bias});
    }
  }
  if (!list.is_run()) return list.take();
  return fused(list.take(), !step.is_prompt && !step.keeps_products);
}

}  // namespace pyhip_aot::tools
