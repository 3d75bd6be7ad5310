#include "layer.h"

#include <pyhip_aot/ops/act_mul.hpp>
#include <pyhip_aot/ops/gemm.hpp>
#include <pyhip_aot/ops/gemm_fp8.hpp>
#include <pyhip_aot/ops/mla_cache.hpp>
#include <pyhip_aot/ops/mla_decode.hpp>
#include <pyhip_aot/ops/moe.hpp>
#include <pyhip_aot/ops/paged_attention.hpp>
#include <pyhip_aot/ops/quantize.hpp>
#include <pyhip_aot/ops/rms_norm.hpp>
#include <pyhip_aot/ops/rope_cache.hpp>
#include <pyhip_aot/ops/topk_sigmoid.hpp>
#include <pyhip_aot/ops/topk_softmax.hpp>

namespace decoder {
namespace {

using namespace pyhip_aot::ops;

class LayerMaker {
 public:
  LayerMaker(const Config& config, const Batch& batch, Memory& memory, bool has_fnuz)
      : c_(config), batch_(batch), memory_(memory), has_fnuz_(has_fnuz) {}

  Layer make() {
    const Bf16* normed = norm("attention_norm", batch_.x, c_.hidden, c_.hidden);
    const Bf16* attended =
        c_.family == Family::kDeepSeek ? latent_attention(normed) : attention(normed);
    Bf16* residual = rows_of(c_.hidden);
    Bf16* h = rows_of(c_.hidden);
    add<RmsNorm>({.rows = m_, .cols = c_.hidden, .residual = 1, .eps = c_.eps},
                 {.x = attended,
                  .weight = gains("mlp_norm", c_.hidden),
                  .y = h,
                  .residual = batch_.x,
                  .residual_out = residual});
    const Bf16* update = nullptr;
    if (c_.family == Family::kLlama) update = dense_mlp(h);
    if (c_.family == Family::kGptOss) update = gpt_oss_experts(h);
    if (c_.family == Family::kDeepSeek) update = deepseek_experts(h);
    return {{residual, update}, [calls = calls_](pyhip_aot::Sequence& sequence) {
              for (const auto& call : calls) call(sequence);
            }};
  }

 private:
  const Bf16* attention(const Bf16* h) {
    const int64_t d = c_.head_size;
    const bool is_gpt_oss = c_.family == Family::kGptOss;
    const Bf16* qkv = linear("qkv", h, (c_.heads + (2 * c_.kv_heads)) * d, c_.hidden, is_gpt_oss);
    Bf16* q = rows_of(c_.heads * d);
    Bf16* o = rows_of(c_.heads * d);
    Bf16* keys = cache("k_cache", c_.kv_heads * d);
    Bf16* values = cache("v_cache", c_.kv_heads * d);
    add<RopeCache>({.tokens = m_,
                    .heads = c_.heads,
                    .kv_heads = c_.kv_heads,
                    .d = d,
                    .max_position = positions_,
                    .page_size = kPageSize,
                    .pages = pages_},
                   {.qkv = qkv,
                    .positions = batch_.positions,
                    .cos_sin = rotations(),
                    .slots = batch_.slots,
                    .q = q,
                    .k_cache = keys,
                    .v_cache = values});
    add<PagedAttention>(
        {.batch = m_,
         .heads = c_.heads,
         .kv_heads = c_.kv_heads,
         .d = d,
         .page_size = kPageSize,
         .pages = pages_,
         .max_pages = batch_.max_pages,
         .window_left = c_.window - 1},
        {.q = q,
         .k_cache = keys,
         .v_cache = values,
         .page_table = batch_.page_table,
         .seq_lens = batch_.lengths,
         .o = o,
         .sinks = is_gpt_oss ? memory_.holding("sinks", memory_.random(c_.heads, 1, 3)) : nullptr});
    return linear("o", o, c_.hidden, c_.heads * d, is_gpt_oss);
  }

  // Keys and values are never expanded: their projections are applied to the query and the result.
  const Bf16* latent_attention(const Bf16* h) {
    constexpr int64_t kLatent = 512;
    constexpr int64_t kRow = kLatent + 64;
    const int64_t d = c_.head_size;
    const int64_t q_size = d + 64;
    const Bf16* low = fp8_linear("qkv_down", h, c_.q_rank + kRow, c_.hidden);
    const Bf16* q = fp8_linear("q_up", norm("q_norm", low, c_.q_rank, c_.q_rank + kRow),
                               c_.heads * q_size, c_.q_rank);
    Bf16* absorbed = rows_of(c_.heads * kRow);
    Bf16* mixed = rows_of(c_.heads * kLatent);
    Bf16* o = rows_of(c_.heads * d);
    Bf16* latents = cache("kv_cache", kRow);
    const Bf16* k_up = memory_.holding("k_up", memory_.random_bf16(c_.heads * kLatent * d, 0.044F));
    add<Gemm>({.m = m_,
               .n = kLatent,
               .k = d,
               .batch = c_.heads,
               .stride_a = q_size,
               .lda = c_.heads * q_size,
               .stride_c = kRow,
               .ldc = c_.heads * kRow},
              {.a = q, .b = k_up, .c = absorbed});
    add<MlaCache>({.tokens = m_,
                   .heads = c_.heads,
                   .max_position = positions_,
                   .page_size = kPageSize,
                   .pages = pages_,
                   .q_head_stride = q_size,
                   .ld_kv = c_.q_rank + kRow,
                   .out_head_stride = kRow,
                   .eps = c_.eps},
                  {.q = q + d,
                   .kv = low + c_.q_rank,
                   .weight = gains("kv_norm", kLatent),
                   .positions = batch_.positions,
                   .cos_sin = rotations(),
                   .slots = batch_.slots,
                   .q_out = absorbed + kLatent,
                   .kv_cache = latents});
    add<MlaDecode>({.batch = m_,
                    .heads = c_.heads,
                    .page_size = kPageSize,
                    .pages = pages_,
                    .max_pages = batch_.max_pages,
                    .scale = c_.softmax_scale},
                   {.q = absorbed,
                    .kv_cache = latents,
                    .page_table = batch_.page_table,
                    .seq_lens = batch_.lengths,
                    .o = mixed});
    add<Gemm>({.m = m_,
               .n = d,
               .k = kLatent,
               .batch = c_.heads,
               .stride_a = kLatent,
               .lda = c_.heads * kLatent,
               .stride_c = d,
               .ldc = c_.heads * d},
              {.a = mixed, .b = memory_.dense("v_up", c_.heads * d, kLatent), .c = o});
    return fp8_linear("o", o, c_.hidden, c_.heads * d);
  }

  const Bf16* dense_mlp(const Bf16* h) {
    const Bf16* gate_up = linear("gate_up", h, 2 * c_.inter, c_.hidden);
    Bf16* gated = rows_of(c_.inter);
    add<ActMul>({.tokens = m_, .inter = c_.inter}, {.x = gate_up, .y = gated});
    return linear("down", gated, c_.hidden, c_.inter);
  }

  const Bf16* gpt_oss_experts(const Bf16* h) {
    auto* ids = rows_of<int32_t>(c_.topk);
    auto* weights = rows_of<float>(c_.topk);
    add<TopkSoftmax>({.tokens = m_,
                      .experts = c_.experts,
                      .topk = c_.topk,
                      .dtype = TopkSoftmax::Dtype::kF32,
                      .renormalize = 1},
                     {.logits = logits(h, biases("router_bias", c_.experts)),
                      .topk_ids = ids,
                      .topk_weight = weights});
    const Quantised w1 = memory_.mxfp4("w1", c_.experts, 2 * c_.inter, c_.hidden);
    const Quantised w2 = memory_.mxfp4("w2", c_.experts, c_.hidden, c_.inter);
    Bf16* y = rows_of(c_.hidden);
    add<Moe>({.tokens = m_,
              .hidden = c_.hidden,
              .inter = c_.inter,
              .experts = c_.experts,
              .topk = c_.topk,
              .quant = Moe::Quant::kMxfp4Weights,
              .activation = Moe::Activation::kSwiglu},
             {.x = h,
              .w1 = w1.codes,
              .w2 = w2.codes,
              .topk_ids = ids,
              .topk_weight = weights,
              .y = y,
              .w1_scale = w1.scales,
              .w2_scale = w2.scales,
              .b1 = biases("b1", c_.experts * 2 * c_.inter),
              .b2 = biases("b2", c_.experts * c_.hidden)});
    return y;
  }

  // Shared experts follow the routed ones, in slots that routing never writes.
  const Bf16* deepseek_experts(const Bf16* h) {
    const int64_t experts = c_.experts + c_.shared_experts;
    const int64_t slots = c_.topk + c_.shared_experts;
    std::vector<int32_t> shared_ids(m_ * slots);
    for (int64_t i = 0; i < m_ * slots; ++i)
      shared_ids[i] = static_cast<int32_t>(experts - slots + (i % slots));
    int32_t* ids = memory_.holding("ids", shared_ids);
    float* weights = memory_.holding("weights", std::vector(m_ * slots, 1.0F));
    add<TopkSigmoid>({.tokens = m_,
                      .experts = c_.experts,
                      .topk = c_.topk,
                      .groups = c_.groups,
                      .topk_groups = c_.topk_groups,
                      .dtype = TopkSigmoid::Dtype::kF32,
                      .ld_ids = slots,
                      .ld_weight = slots,
                      .routed_scale = c_.routed_scale},
                     {.logits = logits(h, nullptr),
                      .bias = memory_.holding("router_bias", memory_.random(c_.experts, 0.1F)),
                      .topk_ids = ids,
                      .topk_weight = weights});
    const Quantised w1 = fp8_weights("w1", experts, 2 * c_.inter, c_.hidden);
    const Quantised w2 = fp8_weights("w2", experts, c_.hidden, c_.inter);
    Bf16* y = rows_of(c_.hidden);
    add<Moe>({.tokens = m_,
              .hidden = c_.hidden,
              .inter = c_.inter,
              .experts = experts,
              .topk = slots,
              .quant = Moe::Quant::kFp8Block,
              .fp8_format = fp8<Moe::Fp8Format>(),
              .scale_rounding = rounding<Moe::ScaleRounding>()},
             {.x = h,
              .w1 = w1.codes,
              .w2 = w2.codes,
              .topk_ids = ids,
              .topk_weight = weights,
              .y = y,
              .w1_scale = w1.scales,
              .w2_scale = w2.scales});
    return y;
  }

  const Bf16* norm(const std::string& name, const Bf16* x, int64_t width, int64_t stride) {
    Bf16* y = rows_of(width);
    add<RmsNorm>({.rows = m_, .cols = width, .ldx = stride, .eps = c_.eps},
                 {.x = x, .weight = gains(name, width), .y = y});
    return y;
  }

  const Bf16* linear(const std::string& name, const Bf16* x, int64_t n, int64_t k,
                     bool has_bias = false) {
    Bf16* y = rows_of(n);
    add<Gemm>({.m = m_, .n = n, .k = k, .bias = has_bias ? 1 : 0},
              {.a = x,
               .b = memory_.dense(name, n, k),
               .c = y,
               .bias = has_bias ? biases(name + "_bias", n) : nullptr});
    return y;
  }

  const float* logits(const Bf16* h, const Bf16* bias) {
    auto* y = rows_of<float>(c_.experts);
    add<Gemm>({.m = m_,
               .n = c_.experts,
               .k = c_.hidden,
               .out_dtype = Gemm::OutDtype::kF32,
               .bias = bias != nullptr ? 1 : 0},
              {.a = h, .b = memory_.dense("router", c_.experts, c_.hidden), .c = y, .bias = bias});
    return y;
  }

  const Bf16* fp8_linear(const std::string& name, const Bf16* x, int64_t n, int64_t k) {
    const Quantised w = fp8_weights(name, 1, n, k);
    auto* codes = rows_of<uint8_t>(k);
    auto* scales = rows_of<float>((k + 127) / 128);
    Bf16* y = rows_of(n);
    add<Quantize>({.m = m_,
                   .k = k,
                   .format = fp8<Quantize::Format>(),
                   .scaling = Quantize::Scaling::kBlock,
                   .scale_rounding = rounding<Quantize::ScaleRounding>()},
                  {.x = x, .y = codes, .scale = scales});
    add<GemmFp8>({.m = m_,
                  .n = n,
                  .k = k,
                  .dtype = fp8<GemmFp8::Dtype>(),
                  .scaling = GemmFp8::Scaling::kBlock},
                 {.a = codes, .b = w.codes, .a_scale = scales, .b_scale = w.scales, .c = y});
    return y;
  }

  Quantised fp8_weights(const std::string& name, int64_t matrices, int64_t rows, int64_t columns) {
    return memory_.fp8(name, matrices, rows, columns, has_fnuz_ ? "e4m3fnuz" : "e4m3fn",
                       c_.has_power_of_two_scales ? "pow2" : "none");
  }

  template <class Format>
  Format fp8() const {
    return has_fnuz_ ? Format::kE4m3fnuz : Format::kE4m3fn;
  }

  template <class Rounding>
  Rounding rounding() const {
    return c_.has_power_of_two_scales ? Rounding::kPow2 : Rounding::kNone;
  }

  template <class T = Bf16>
  T* rows_of(int64_t width) {
    return memory_.scratch<T>(m_ * width);
  }

  const Bf16* gains(const std::string& name, int64_t count) {
    return memory_.holding(name, memory_.random_bf16(count, 0.2F, 1));
  }
  const Bf16* biases(const std::string& name, int64_t count) {
    return memory_.holding(name, memory_.random_bf16(count, 0.2F));
  }
  const float* rotations() { return memory_.holding("cos_sin", rotary_table(c_, positions_)); }

  // It starts as if earlier tokens had filled it.
  Bf16* cache(const std::string& name, int64_t width) {
    return memory_.holding(name, memory_.random_bf16(pages_ * kPageSize * width, 1));
  }

  template <class Op>
  void add(const typename Op::Problem& problem, const typename Op::Tensors& tensors) {
    calls_.emplace_back([=](pyhip_aot::Sequence& sequence) { sequence.add<Op>(problem, tensors); });
  }

  const Config& c_;
  const Batch& batch_;
  Memory& memory_;
  bool has_fnuz_;
  int64_t m_ = batch_.size;
  int64_t pages_ = batch_.size * batch_.max_pages;
  int64_t positions_ = batch_.max_pages * kPageSize;
  std::vector<std::function<void(pyhip_aot::Sequence&)>> calls_;
};

}  // namespace

Layer make_layer(const Config& config, const Batch& batch, Memory& memory, bool has_fnuz) {
  return LayerMaker(config, batch, memory, has_fnuz).make();
}

}  // namespace decoder
