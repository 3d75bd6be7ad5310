// The calls of a layer's attention, from its input's projection to its output's.
#include "tools/model/attention_calls.h"

#include "tools/model/product_calls.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using Sizes = CallList::Sizes;

Sizes paged(const Step& step, int64_t heads) {
  return {{"heads", heads}, {"page_size", kPageSize}, {"pages", step.pages}};
}

Sizes ragged(const Step& step, int64_t heads, int64_t context) {
  return with(paged(step, heads), {{"varlen", 1},
                                   {"batch", step.sequences},
                                   {"q_len", step.longest_query},
                                   {"total_q", step.tokens},
                                   {"max_pages", context / kPageSize}});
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

void add_qkv(CallList& list, const Attention& attention, const OwnHeads& own) {
  const int64_t d = attention.head_size;
  const int64_t query_size = (attention.has_query_gate ? 2 : 1) * d;
  std::vector<ModuleRows> parts = {
      {attention.qkv[0], own.heads * query_size, attention.heads * query_size}};
  for (int64_t part = 1; part <= attention.kv_projections; ++part) {
    parts.push_back({attention.qkv[std::min(part, std::ssize(attention.qkv) - 1)], own.kv_heads * d,
                     attention.kv_heads * d});
  }
  add_joined(list, parts, list.model().hidden,
             {"qkv", "mixer_input", {"qkv"}, attention.has_qkv_bias});

  // rope_cache can normalise each head. A norm over all needs them gathered from every rank.
  const bool is_whole = attention.qk_norm == "whole";
  if (attention.qk_norm == "none" || (list.is_run() && !is_whole)) return;
  list.add_norm("q_norm", is_whole ? 1 : own.heads, is_whole ? attention.heads * d : d);
  if (attention.kv_projections > 0)
    list.add_norm("k_norm", is_whole ? 1 : own.kv_heads, is_whole ? attention.kv_heads * d : d);
}

void add_rope_cache(CallList& list, const Attention& attention, const Sizes& sizes) {
  Call& call = list.add("cache", "rope_cache", with(sizes, {{"rotary_dim", attention.rotary_size}}),
                        {{"qkv", activation("qkv")},
                         {"slots", input("slots")},
                         {"q", activation("q")},
                         {"k_cache", list.cache("k_cache")},
                         {"v_cache", list.cache("v_cache")}});
  if (attention.rotary_style != "halves") call.fields["style"] = attention.rotary_style;
  if (attention.rotary_size > 0) list.give_angles(call, attention.rotation);
  if (!list.is_run() || attention.qk_norm != "head") return;
  list.give_gains(call, "q_norm", "q_norm", attention.qk_norms.at(0));
  list.give_gains(call, "k_norm", "k_norm", attention.qk_norms.at(1));
  if (list.model().norm == "gemma") call.fields["gemma"] = "1";
  call.details["eps"] = spelt(list.model().eps);
}

void add_paged(CallList& list, const Attention& attention, const OwnHeads& own,
               const Sizes& sizes) {
  Call& call = list.add("attention", "paged_attention", sizes,
                        {{"q", activation("q")},
                         {"k_cache", list.cache("k_cache")},
                         {"v_cache", list.cache("v_cache")},
                         {"page_table", input("page_table")},
                         {"seq_lens", input("seq_lens")},
                         {"o", activation("attended")}});
  if (sizes.contains("varlen")) call.tensors["cu_seqlens_q"] = input("first_rows");
  if (attention.sinks)
    list.give_weight(call, "sinks", "sinks", Vector{list.path(*attention.sinks), 3});
  call.details["scale"] = spelt(attention.score_scale);
  if (const int64_t d = attention.head_size; own.value_size != d) {
    set_sizes(call.fields, {{"dv", own.value_size}});
    set_sizes(call.details, {{"v_head_stride", d},
                             {"v_slot_stride", own.kv_heads * d},
                             {"v_page_stride", kPageSize * own.kv_heads * d}});
  }
  if (list.model().has_fp8_cache)
    call.difference = "the checkpoint has scales for an FP8 cache; kv_dtype= asks for one";
}

}  // namespace

Sizes with(Sizes sizes, const Sizes& more) {
  sizes.insert(more.begin(), more.end());
  return sizes;
}

Sizes cache_write_sizes(const Step& step, int64_t heads) {
  return with(paged(step, heads), {{"tokens", step.tokens}, {"max_position", step.context}});
}

Sizes decode_sizes(const Step& step, int64_t heads) {
  return with(paged(step, heads),
              {{"batch", step.tokens}, {"max_pages", step.context / kPageSize}});
}

Sizes prompt_sizes(const Step& step, int64_t heads, bool is_causal) {
  return {{"batch", 1},
          {"seqlen_q", step.tokens},
          {"seqlen_k", step.tokens},
          {"heads", heads},
          {"causal", is_causal ? 1 : 0}};
}

void add_cached_attention(CallList& list, const Attention& attention, const OwnHeads& own) {
  const Step& step = list.step();
  Sizes shape = {{"kv_heads", own.kv_heads}, {"d", attention.head_size}};
  if (!list.lacks("cache") && (attention.is_causal || attention.rotary_size > 0))
    add_rope_cache(list, attention, with(cache_write_sizes(step, own.heads), shape));
  if (list.lacks("attention")) return;

  shape["window_left"] = attention.window - 1;
  if (attention.chunk > 0) shape["chunk"] = attention.chunk;
  if (!step.is_prompt && attention.is_causal) {
    add_paged(list, attention, own, with(decode_sizes(step, own.heads), shape));
  } else if (list.is_run() && attention.is_causal) {
    add_paged(list, attention, own, with(ragged(step, own.heads, step.context), shape));
  } else {
    list.add("attention", "attention",
             with(prompt_sizes(step, own.heads, attention.is_causal), shape));
  }
  if (list.is_run() || !attention.is_causal) return;
  // A server such as vLLM makes one ragged call for any step, under a table for its longest
  // sequence.
  for (const int64_t context : contexts_of(list.model()))
    add_paged(list, attention, own, with(ragged(step, own.heads, context), shape));
}

void add_attention(CallList& list, const Attention& attention) {
  const int64_t d = attention.head_size;
  const OwnHeads own = {list.share(attention.heads, "num_attention_heads"),
                        own_kv_heads(list, attention.kv_heads), d};
  add_qkv(list, attention, own);
  add_cached_attention(list, attention, own);
  add_reducing(list, attention.output, list.model().hidden, own.heads * d, attention.heads * d,
               {"o", "attended", {"update"}, attention.has_output_bias});
}

}  // namespace pyhip_aot::tools
