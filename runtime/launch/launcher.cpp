#include "runtime/launch/launcher.h"

#include <cstring>

#include "runtime/drivers/context_scope.h"

namespace pyhip_aot::runtime {
namespace {

// A plan's values for one launch, turned into what a driver takes.
class BoundPlan {
 public:
  BoundPlan(const Evaluation& plan, const Buffers& buffers) : plan_(plan), buffers_(buffers) {}

  void* address(const format::Pointer& pointer) const {
    const void* base = nullptr;
    if (pointer.base() == format::Base::Tensor) base = buffers_.tensor(pointer.tensor());
    if (pointer.base() == format::Base::Workspace) base = buffers_.workspace;
    if (base == nullptr) return nullptr;
    return static_cast<std::byte*>(const_cast<void*>(base)) + plan_[pointer.offset()];
  }

  std::array<uint32_t, 3> extent(const format::Extent& extent) const {
    return {narrow(extent.x()), narrow(extent.y()), narrow(extent.z())};
  }

  void write_arguments(const format::Dispatch& dispatch, Driver& driver, std::byte* out) const {
    for (const format::ScalarArgument* scalar : *dispatch.scalars()) {
      const int64_t value = plan_[scalar->value()];
      if (scalar->bytes() == sizeof(int32_t)) {
        std::memcpy(out + scalar->position(), &value, sizeof(int32_t));
      } else {
        std::memcpy(out + scalar->position(), &value, sizeof(int64_t));
      }
    }
    for (const format::PointerArgument* argument : *dispatch.pointers()) {
      void* const value = address(argument->pointer());
      std::memcpy(out + argument->position(), static_cast<const void*>(&value), sizeof(value));
    }
    for (const format::TensorMapArgument* map : *dispatch.tensor_maps()) {
      const TensorMapRequest request = tensor_map(*map);
      if (request.base != nullptr) driver.encode_tensor_map(request, out + map->position());
    }
  }

 private:
  uint32_t narrow(uint16_t reg) const { return static_cast<uint32_t>(plan_[reg]); }

  TensorMapRequest tensor_map(const format::TensorMapArgument& map) const {
    TensorMapRequest request = {.base = address(*map.pointer()),
                                .element_bytes = narrow(map.element_bytes()),
                                .rank = map.shape()->size(),
                                .shape = {},
                                .stride_bytes = {},
                                .box = {},
                                .swizzle_bytes = narrow(map.swizzle_bytes()),
                                .l2_promotion_bytes = narrow(map.l2_promotion_bytes())};
    for (uint32_t axis = 0; axis < request.rank; ++axis) {
      request.shape[axis] = plan_[map.shape()->Get(axis)];
      request.box[axis] = narrow(map.box()->Get(axis));
      if (axis > 0) request.stride_bytes[axis - 1] = plan_[map.stride_bytes()->Get(axis - 1)];
    }
    return request;
  }

  const Evaluation& plan_;
  const Buffers& buffers_;
};

std::span<const uint16_t> parameter_offsets(const format::Kernel& kernel) {
  const flatbuffers::Vector<uint16_t>* offsets = kernel.parameter_offsets();
  if (offsets == nullptr) return {};
  return {offsets->data(), offsets->size()};
}

}  // namespace

void Launcher::launch(uint32_t config_number, std::span<const int64_t> fields,
                      const Buffers& buffers, void* stream) {
  const format::Config& config = *index_.configs()->Get(config_number);
  const format::Variant& variant = *index_.variants()->Get(config.variant());
  const auto& steps = *variant.steps();
  const auto& kernels = *config.kernels();
  Evaluation plan(Code(*variant.program(), *config.constants()), fields, cus_);
  plan.run_to(variant.launch_instructions());
  const BoundPlan bound(plan, buffers);
  const ContextScope scope(driver_);

  // Loading comes first, so that a kernel that will not load leaves nothing half enqueued.
  std::array<void*, kMaxSteps> functions;  // NOLINT(*-member-init)
  for (uint32_t i = 0; i < steps.size(); ++i) {
    const bool runs = kernels.Get(i) >= 0 && holds(plan[steps.Get(i)->active()]);
    functions[i] = runs ? loader_.function(kernels.Get(i), scope.context(), stream) : nullptr;
  }

  std::vector<Region> allowed;
  if (checks_memory_) allowed = regions(variant, plan, fields, buffers);
  for (uint32_t i = 0; i < steps.size(); ++i) {
    const format::Step& step = *steps.Get(i);
    if (const format::Fill* fill = step.fill()) {
      if (!holds(plan[step.active()])) continue;
      driver_.fill(bound.address(*fill->pointer()), fill->value(), plan[fill->bytes()], stream);
    } else if (functions[i] != nullptr) {
      const format::Dispatch& dispatch = *step.dispatch();
      const format::Kernel& kernel = *index_.kernels()->Get(kernels.Get(i));
      alignas(64) std::array<std::byte, kMaxArgumentBytes> arguments;  // NOLINT(*-member-init)
      std::memset(arguments.data(), 0, kernel.argument_bytes());
      bound.write_arguments(dispatch, driver_, arguments.data());
      driver_.launch({.symbol = kernel.name()->c_str(),
                      .function = functions[i],
                      .grid = bound.extent(*dispatch.grid()),
                      .cluster = bound.extent(*dispatch.cluster()),
                      .threads = kernel.threads(),
                      .dynamic_shared_bytes = kernel.dynamic_shared_bytes(),
                      .overlaps_previous = dispatch.overlaps_previous(),
                      .arguments = std::span(arguments).first(kernel.argument_bytes()),
                      .regions = allowed,
                      .parameter_offsets = parameter_offsets(kernel)},
                     stream);
    }
  }
}

void Launcher::preload(uint32_t config) {
  const ContextScope scope(driver_);
  for (const int32_t kernel : *index_.configs()->Get(config)->kernels()) {
    if (kernel >= 0) loader_.function(kernel, scope.context(), nullptr);
  }
}

std::vector<Region> Launcher::regions(const format::Variant& variant, const Evaluation& plan,
                                      std::span<const int64_t> fields,
                                      const Buffers& buffers) const {
  std::vector<Region> regions;
  const ResolvedProblem problem(type_, fields);
  size_t index = 0;
  for (const format::Tensor* tensor : *type_.signature().tensors()) {
    const void* base = buffers.tensor(index++);
    if (base != nullptr && holds(problem[tensor->used()])) {
      regions.push_back(problem.region(*tensor, base));
    }
  }
  for (const format::Slice* slice : *variant.workspace()) {
    if (plan[slice->bytes()] <= 0) continue;
    regions.push_back({.name = slice->name()->c_str(),
                       .base = static_cast<std::byte*>(buffers.workspace) + plan[slice->offset()],
                       .element_bytes = 1,
                       .rank = 1,
                       .shape = {plan[slice->bytes()]},
                       .strides = {1},
                       .writable = true});
  }
  return regions;
}

}  // namespace pyhip_aot::runtime
