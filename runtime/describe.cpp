#include "runtime/describe.h"

#include "runtime/package/package.h"

namespace pyhip_aot::runtime {
namespace {

static_assert(PYHIP_AOT_MAX_RANK == kMaxRank);
static_assert(PYHIP_AOT_FIELD_SCALAR == static_cast<int>(format::FieldKind::Scalar));
static_assert(PYHIP_AOT_ACCESS_IN_OUT == static_cast<int>(format::Access::InOut));

bool is_constant(const ProblemType& type, uint16_t reg) {
  return reg > type.field_count() &&
         reg <= type.field_count() + type.signature().program()->constant_count();
}

int32_t stride_field(const ProblemType& type, uint16_t reg) {
  for (uint32_t i = type.key_count(); i < type.alignment_field(); ++i) {
    if (type.field(i).resolved() == reg) return static_cast<int32_t>(i);
  }
  return -1;
}

// One line for each thing that a caller relies on.
std::vector<std::string> interface_of(const format::Signature& signature) {
  std::vector<std::string> lines;
  for (const format::Field* field : *signature.fields()) {
    std::string choices;
    for (const int64_t choice : *field->choices()) append_listed(choices, spell(choice, signature));
    lines.push_back(concat(EnumNameFieldKind(field->kind()), " ", view(field->name()), "=",
                           choices.empty() ? view(field->default_text()) : choices));
  }
  for (const format::Tensor* tensor : *signature.tensors()) {
    std::string shape;
    for (const flatbuffers::String* extent : *tensor->shape_text())
      append_listed(shape, view(extent));
    lines.push_back(concat(tensor->optional() ? "optional " : "", EnumNameAccess(tensor->access()),
                           " ", view(tensor->name()), ": ", view(tensor->dtype_text()), "[", shape,
                           "]"));
  }
  lines.emplace_back("no more");
  return lines;
}

}  // namespace

pyhip_aot_field_info describe_field(const format::Field& field) {
  return {field.name()->c_str(), field.default_text()->c_str(),
          static_cast<pyhip_aot_field_kind>(field.kind())};
}

pyhip_aot_tensor_info describe_tensor(const ProblemType& type, const format::Tensor& tensor) {
  pyhip_aot_tensor_info info = {.name = tensor.name()->c_str(),
                                .dtype_text = tensor.dtype_text()->c_str(),
                                .access = static_cast<pyhip_aot_access>(tensor.access()),
                                .optional = tensor.optional() ? 1 : 0,
                                .conditional = is_constant(type, tensor.present()) ? 0 : 1,
                                .rank = static_cast<int32_t>(tensor.shape()->size()),
                                .stride_fields = {}};
  for (int axis = 0; axis < kMaxRank; ++axis) {
    info.stride_fields[axis] =
        axis < info.rank ? stride_field(type, tensor.strides()->Get(axis)) : -1;
  }
  return info;
}

void describe_layouts(const ProblemType& type, const Problem& problem,
                      std::span<pyhip_aot_layout> layouts) {
  const auto& tensors = *type.signature().tensors();
  if (layouts.size() > tensors.size()) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, type.op(), " has ", tensors.size(), " tensors, not ",
         layouts.size(), "; ask for no more than that");
  }
  const ResolvedProblem resolved(type, problem.values);
  for (uint32_t i = 0; i < layouts.size(); ++i) {
    const format::Tensor& tensor = *tensors.Get(i);
    const Dtype* dtype = find_dtype(resolved[tensor.dtype()]);
    const Region region = resolved.region(tensor, nullptr);
    // NOLINTNEXTLINE(*-stringview-data-usage): the names are whole literals
    layouts[i].dtype = dtype != nullptr ? dtype->name.data() : "";
    layouts[i].present = holds(resolved[tensor.present()]) ? 1 : 0;
    std::ranges::copy(region.shape, layouts[i].shape);
    std::ranges::copy(region.strides, layouts[i].strides);
  }
}

std::string interface_difference(const format::Signature& a, const format::Signature& b) {
  const std::vector<std::string> first = interface_of(a);
  const std::vector<std::string> second = interface_of(b);
  const auto [left, right] = std::ranges::mismatch(first, second);
  if (left == first.end() || right == second.end()) return "";
  return concat(*left, " against ", *right);
}

}  // namespace pyhip_aot::runtime
