// The calls of a layer's attention, from its input's projection to its output's.
#include "tools/model/call_list.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using Sizes = CallList::Sizes;

Sizes with(Sizes sizes, const Sizes& more) {
  sizes.insert(more.begin(), more.end());
  return sizes;
}

Sizes paged(const Step& step, int64_t heads) {
  return {{"heads", heads},
          {"page_size", step.page_size},
          {"pages", (step.is_prompt ? 1 : step.tokens) * step.context / step.page_size}};
}

Sizes cache_write(const Step& step, int64_t heads) {
  return with(paged(step, heads), {{"tokens", step.tokens}, {"max_position", step.context}});
}

Sizes decode(const Step& step, int64_t heads) {
  return with(paged(step, heads),
              {{"batch", step.tokens}, {"max_pages", step.context / step.page_size}});
}

Sizes prompt(const Step& step, int64_t heads, bool is_causal) {
  return {{"batch", 1},
          {"seqlen_q", step.tokens},
          {"seqlen_k", step.tokens},
          {"heads", heads},
          {"causal", is_causal ? 1 : 0}};
}

// With more ranks than KV heads, each rank holds a copy of one.
int64_t own_kv_heads(const CallList& list, int64_t kv_heads) {
  const int64_t ranks = list.step().tp;
  if (kv_heads >= ranks) return list.share(kv_heads, "num_key_value_heads");
  if (ranks % kv_heads != 0) {
    refuse(
        "--tp {} cannot share num_key_value_heads ({}), as some ranks would need two; use a "
        "divisor or a multiple of {}",
        ranks, kv_heads, kv_heads);
  }
  return 1;
}

void add_qkv(CallList& list, const Attention& attention, int64_t heads, int64_t kv_heads) {
  const int64_t d = attention.head_size;
  const int64_t query_size = (attention.has_query_gate ? 2 : 1) * d;
  std::vector<CallList::Rows> parts = {
      {attention.qkv[0], heads * query_size, attention.heads * query_size}};
  for (int64_t part = 1; part <= attention.kv_projections; ++part) {
    parts.push_back({attention.qkv[std::min(part, std::ssize(attention.qkv) - 1)], kv_heads * d,
                     attention.kv_heads * d});
  }
  list.add_joined(parts, list.model().hidden, attention.has_qkv_bias);

  if (attention.qk_norm == "none") return;
  // A norm over all heads needs them gathered from every rank.
  const bool is_whole = attention.qk_norm == "whole";
  list.add_norm("q_norm", is_whole ? 1 : heads, is_whole ? attention.heads * d : d);
  if (attention.kv_projections > 0)
    list.add_norm("k_norm", is_whole ? 1 : kv_heads, is_whole ? attention.kv_heads * d : d);
}

void add_rope_cache(CallList& list, const Attention& attention, const Sizes& sizes) {
  Call& call = list.add("cache", "rope_cache", sizes);
  if (attention.rotary_style != "halves") call.fields["style"] = attention.rotary_style;
  call.fields["rotary_dim"] = std::to_string(attention.rotary_size);
}

void add_paged(CallList& list, const Sizes& sizes) {
  Call& call = list.add("attention", "paged_attention", sizes);
  if (list.model().has_fp8_cache)
    call.difference = "the checkpoint has scales for an FP8 cache; kv_dtype= asks for one";
}

// A server such as vLLM makes one ragged call for any step, under a table for its longest sequence.
void add_ragged(CallList& list, const Attention& attention, const Sizes& shape, int64_t heads) {
  constexpr int64_t kContextFactor = 8;
  constexpr int64_t kLongestContext = int64_t{1} << 24;
  const Step& step = list.step();
  const int64_t longest =
      std::min(attention.context > 0 ? attention.context : step.context, kLongestContext);
  const Sizes queries = {{"varlen", 1},
                         {"batch", step.is_prompt ? 1 : step.tokens},
                         {"q_len", step.is_prompt ? step.tokens : 1},
                         {"total_q", step.tokens}};
  list.mark_alternatives(true);
  for (int64_t keys = step.context;; keys *= kContextFactor) {
    const int64_t pages = (std::min(keys, longest) + step.page_size - 1) / step.page_size;
    add_paged(list, with(with(paged(step, heads), {{"max_pages", pages}}), with(queries, shape)));
    if (keys >= longest) break;
  }
  list.mark_alternatives(false);
}

}  // namespace

void add_attention(CallList& list, const Attention& attention) {
  const Step& step = list.step();
  const int64_t heads = list.share(attention.heads, "num_attention_heads");
  const int64_t kv_heads = own_kv_heads(list, attention.kv_heads);
  const int64_t d = attention.head_size;
  add_qkv(list, attention, heads, kv_heads);

  Sizes shape = {{"kv_heads", kv_heads}, {"d", d}};
  if (!list.lacks("cache") && (attention.is_causal || attention.rotary_size > 0))
    add_rope_cache(list, attention, with(cache_write(step, heads), shape));
  shape["window_left"] = attention.window - 1;
  if (attention.chunk > 0) shape["chunk"] = attention.chunk;
  if (!list.lacks("attention")) {
    if (step.is_prompt || !attention.is_causal) {
      list.add("attention", "attention", with(prompt(step, heads, attention.is_causal), shape));
    } else {
      add_paged(list, with(decode(step, heads), shape));
    }
    if (attention.is_causal) add_ragged(list, attention, shape, heads);
  }
  list.add_reducing(attention.output, list.model().hidden, heads * d, attention.heads * d,
                    attention.has_output_bias);
}

void add_latent_attention(CallList& list, const LatentAttention& attention) {
  const Step& step = list.step();
  const int64_t hidden = list.model().hidden;
  const int64_t heads = list.share(attention.heads, "num_attention_heads");
  const int64_t key_size = attention.nope_size + attention.rope_size;
  const int64_t latent = attention.kv_rank + attention.rope_size;
  const auto add_up = [&](const Module& module, int64_t head_size, int64_t k) {
    list.add_joined({{module, heads * head_size, attention.heads * head_size}}, k, false);
  };
  if (attention.q_rank > 0) {
    const std::vector<CallList::Rows> down = {
        {attention.q_down, attention.q_rank, attention.q_rank},
        {attention.kv_down, latent, latent}};
    list.add_joined(down, hidden, attention.has_bias);
    if (attention.q_down.scheme == attention.kv_down.scheme) {
      list.mark_alternatives(true);
      for (const CallList::Rows& part : down) list.add_joined({part}, hidden, attention.has_bias);
      list.mark_alternatives(false);
    }
    list.add_norm("q_norm", 1, attention.q_rank);
  } else {
    list.add_product(attention.kv_down, latent, hidden, attention.has_bias);
  }
  add_up(attention.q_up, key_size, attention.q_rank > 0 ? attention.q_rank : hidden);

  // A decode step can attend over the latents themselves, and mla_cache normalises those.
  list.mark_alternatives(!step.is_prompt);
  list.add_norm("kv_norm", 1, attention.kv_rank);
  add_up(attention.kv_up, attention.nope_size + attention.value_size, attention.kv_rank);
  list.mark_alternatives(false);

  const bool fits_the_ops = attention.kv_rank == 512 && attention.rope_size == 64;
  if (fits_the_ops) {
    list.add("cache", "mla_cache", cache_write(step, heads));
  } else {
    list.add_gap("cache", sprint("mla_cache and mla_decode take latents of 512 + 64, not {} + {}",
                                 attention.kv_rank, attention.rope_size));
  }
  if (!list.lacks("attention") && step.is_prompt) {
    list.add("attention", "attention",
             with(prompt(step, heads, true), {{"d", key_size}, {"dv", attention.value_size}}));
  } else if (!list.lacks("attention") && fits_the_ops) {
    const Sizes each_head = {{"batch", heads}, {"m", step.tokens}};
    list.add("absorbed keys", "gemm",
             with(each_head, {{"n", attention.kv_rank}, {"k", attention.nope_size}}));
    list.add("attention", "mla_decode", decode(step, heads));
    list.add("absorbed values", "gemm",
             with(each_head, {{"n", attention.value_size}, {"k", attention.kv_rank}}));
  }
  list.add_reducing(attention.output, hidden, heads * attention.value_size,
                    attention.heads * attention.value_size, attention.has_bias);
}

}  // namespace pyhip_aot::tools
