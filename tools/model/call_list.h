// The calls of a step as they are gathered, and the products and norms that all parts share.
#pragma once

#include "tools/model/step.h"

namespace pyhip_aot::tools {

class CallList {
 public:
  using Sizes = std::map<std::string, int64_t>;

  // Rows that one of the modules of a joined product gives this rank, and all ranks.
  struct Rows {
    Module module;
    int64_t own;
    int64_t whole;
  };

  CallList(const Model& model, const Step& step) : model_(model), step_(step) {}

  const Model& model() const { return model_; }
  const Step& step() const { return step_; }
  std::vector<Call> take() { return std::move(calls_); }

  void start_layer(int64_t number);  // or -1
  void mark_alternatives(bool are_alternatives) { are_alternatives_ = are_alternatives; }

  // These references last until the next call is added.
  Call& add(const std::string& name, const std::string& op, const Sizes& sizes);
  Call& add_product(const Module& module, int64_t n, int64_t k, bool has_bias);
  Call& last() { return calls_.back(); }

  // One product where the modules are quantised alike, and otherwise one each.
  void add_joined(const std::vector<Rows>& parts, int64_t k, bool has_bias);
  // A product whose k is this rank's share of `whole_k`.
  void add_reducing(const Module& module, int64_t n, int64_t k, int64_t whole_k, bool has_bias);
  void add_norm(const std::string& name, int64_t rows_a_token, int64_t columns,
                bool adds_residual = false);
  void add_gap(const std::string& name, const std::string& what);

  // Whether one of the layer's gaps takes the place of `part`.
  bool lacks(std::string_view part) const;

  Call product(const Module& module, int64_t m, int64_t n, int64_t k, bool has_bias) const;
  int64_t share(int64_t whole, std::string_view what) const;  // of a tensor-parallel rank

 private:
  void check_cut(const Scheme& scheme, int64_t own, int64_t whole);

  const Model& model_;
  const Step& step_;
  int64_t layer_ = -1;
  bool are_alternatives_ = false;
  std::vector<Call> calls_;
};

int64_t equal_share(int64_t whole, int64_t ranks, std::string_view what, std::string_view flag);

// How many of a product's columns share a scale, and so must stay on one rank.
int64_t scale_block(const Scheme& scheme);

// Of INT4 weights with `k` columns, as pyhip_aot_convert_int4 leaves them.
int64_t own_group(const Scheme& scheme, int64_t k);

// Why no op takes these weights with activations of `dtype`, or nothing.
std::string obstacle_to(const Scheme& scheme, const std::string& dtype);

void add_attention(CallList& list, const Attention& attention);
void add_latent_attention(CallList& list, const LatentAttention& attention);
void add_mlp(CallList& list, const Mlp& mlp, std::string_view width_key);
void add_experts(CallList& list, const Experts& experts);

}  // namespace pyhip_aot::tools
