#include "tools/model/call_list.h"

#include <algorithm>

#include "tools/support/text.h"

namespace pyhip_aot::tools {

std::string spelt(double scalar) { return sprint("{}", static_cast<float>(scalar)); }

void set_sizes(Call::Fields& fields, const CallList::Sizes& sizes) {
  for (const auto& [field, size] : sizes) fields[field] = std::to_string(size);
}

void add_to_stream(Call& norm) {
  norm.fields["residual"] = "1";
  norm.tensors["x"] = activation("update");
  norm.tensors["residual"] = norm.tensors["residual_out"] = activation("stream");
}

int64_t equal_share(int64_t whole, int64_t ranks, std::string_view what, std::string_view flag) {
  if (whole % ranks != 0)
    refuse("{} does not divide {} ({}) into {} equal shares", flag, what, whole, ranks);
  return whole / ranks;
}

int64_t CallList::share(int64_t whole, std::string_view what) const {
  return equal_share(whole, step_.tp, what, "--tp");
}

bool CallList::lacks(std::string_view part) const {
  return std::ranges::any_of(model_.layers.at(layer_).gaps,
                             [&](const Gap& gap) { return gap.instead_of == part; });
}

Call& CallList::add(Call call) {
  call.layer = layer_;
  call.is_of_head = is_at_head_;
  return calls_.emplace_back(std::move(call));
}

Call& CallList::add(const std::string& name, const std::string& op, const Sizes& sizes,
                    Call::Tensors tensors) {
  Call& call = add({.name = name, .op = op, .tensors = std::move(tensors)});
  set_sizes(call.fields, sizes);
  if (step_.dtype != "bf16") call.fields["dtype"] = step_.dtype;
  return call;
}

void CallList::add_gap(const std::string& name, const std::string& what) {
  add({.name = name, .obstacle = what});
}

Call& CallList::add_norm(const std::string& name, int64_t rows_a_token, int64_t columns) {
  Call& call = add(name, model_.norm != "layer" ? "rms_norm" : "layer_norm",
                   {{"rows", step_.tokens * rows_a_token}, {"cols", columns}});
  if (model_.norm == "gemma") call.fields["gemma"] = "1";
  call.details["eps"] = spelt(model_.eps);
  return call;
}

std::string CallList::own(const std::string& name) const {
  return layer_ < 0 ? name : sprint("{}.{}", layer_, name);
}

std::string CallList::path(const std::string& module) const {
  return layer_ < 0 ? module : sprint("{}.{}.{}", model_.layers_module, layer_, module);
}

void CallList::give_weight(Call& call, const std::string& tensor, const std::string& name,
                           Source source) const {
  call.tensors[tensor] = weight(name);
  call.weights.push_back({own(name), std::move(source)});
}

void CallList::give_gains(Call& call, const std::string& tensor, const std::string& name,
                          const std::string& module) const {
  give_weight(call, tensor, name,
              Vector{path(module) + ".weight", model_.norm == "gemma" ? 0.0F : 1.0F});
}

void CallList::give_angles(Call& call, size_t rotation) const {
  const std::string name = sprint("angles_{}", rotation);
  call.tensors["cos_sin"] = {Operand::Kind::kWeight, name};
  call.tensors["positions"] = input("positions");
  call.weights.push_back({name, model_.rotations.at(rotation)});
}

}  // namespace pyhip_aot::tools
