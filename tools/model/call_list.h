// The calls of a step as they are gathered, and the parts of a layer that add to them.
//
// A part reads "mixer_input" or "mlp_input" and writes "update", which the next norm adds to
// "stream".
#pragma once

#include "tools/model/step.h"

namespace pyhip_aot::tools {

inline Operand activation(const std::string& name, int64_t offset = 0) {
  return {Operand::Kind::kActivation, name, offset};
}
inline Operand input(const std::string& name) { return {Operand::Kind::kInput, name}; }

std::string spelt(double scalar);
void set_sizes(Call::Fields& fields, const std::map<std::string, int64_t>& sizes);

// Makes an rms_norm of the stream add the update to it first.
void add_to_stream(Call& norm);

class CallList {
 public:
  using Sizes = std::map<std::string, int64_t>;
  using Source = decltype(Weight::source);

  CallList(const Model& model, const Step& step) : model_(model), step_(step) {}

  const Model& model() const { return model_; }
  const Step& step() const { return step_; }
  bool is_run() const { return step_.caller == Caller::kGenerate; }
  int64_t rows() const { return is_at_head_ ? step_.sequences : step_.tokens; }
  std::vector<Call> take() { return std::move(calls_); }

  void start_layer(int64_t number) { layer_ = number; }  // or -1
  void start_head() { is_at_head_ = true; }

  // These references last until the next call is added.
  Call& add(const std::string& name, const std::string& op, const Sizes& sizes,
            Call::Tensors tensors = {});
  Call& add(Call call);
  Call& add_norm(const std::string& name, int64_t rows_a_token, int64_t columns);
  Call& last() { return calls_.back(); }
  void add_gap(const std::string& name, const std::string& what);

  // Each layer has its own of these.
  Operand cache(const std::string& name) const { return {Operand::Kind::kCache, own(name)}; }
  Operand weight(const std::string& name) const { return {Operand::Kind::kWeight, own(name)}; }
  void give_weight(Call& call, const std::string& tensor, const std::string& name,
                   Source source) const;
  void give_gains(Call& call, const std::string& tensor, const std::string& name,
                  const std::string& module) const;
  void give_angles(Call& call, size_t rotation) const;

  // A module's name in the checkpoint.
  std::string path(const std::string& module) const;

  // Whether one of the layer's gaps takes the place of `part`.
  bool lacks(std::string_view part) const;

  int64_t share(int64_t whole, std::string_view what) const;  // of a tensor-parallel rank

 private:
  std::string own(const std::string& name) const;

  const Model& model_;
  const Step& step_;
  int64_t layer_ = -1;
  bool is_at_head_ = false;
  std::vector<Call> calls_;
};

int64_t equal_share(int64_t whole, int64_t ranks, std::string_view what, std::string_view flag);

void add_attention(CallList& list, const Attention& attention);
void add_latent_attention(CallList& list, const LatentAttention& attention);
void add_mlp(CallList& list, const Mlp& mlp, std::string_view width_key);
void add_experts(CallList& list, const Experts& experts, const std::optional<Mlp>& shared);

// Folds calls into their neighbours, where an op has an option for it.
std::vector<Call> fused(std::vector<Call> calls, bool into_products);

}  // namespace pyhip_aot::tools
