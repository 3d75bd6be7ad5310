#include "runtime/launch/launcher.h"

#include <bit>
#include <cstring>

#include "runtime/drivers/in_context.h"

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

// The start of a step that is ready to issue. A kernel's arguments follow it.
struct Ready {
  void* target;  // the function, or the address to fill; null for a step that is skipped
  uint64_t fill_bytes;
  uint32_t fill_value;
  uint32_t rounds;  // of the whole plan
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> cluster;
};

constexpr uint32_t kReadyWords = 8;  // so that the arguments are aligned for tensor maps
constexpr uint32_t kKeyHeadWords = 3;
static_assert(sizeof(Ready) <= kReadyWords * sizeof(int64_t));

uint32_t words_for(uint32_t argument_bytes) { return kReadyWords + ((argument_bytes + 7) / 8); }

uint32_t most_words(const format::Index& index) {
  uint32_t bytes = 0;
  for (const format::Kernel* kernel : *index.kernels())
    bytes = std::max(bytes, kernel->argument_bytes());
  return words_for(bytes);
}

}  // namespace

// A plan evaluated for one launch, with its kernels loaded.
class Launcher::Preparation {
 public:
  // Loading comes first, so that a kernel that will not load leaves nothing half enqueued.
  Preparation(Launcher& launcher, const format::Config& config, std::span<const int64_t> fields,
              uint32_t round, const Buffers& buffers, const Context& context, void* stream)
      : launcher_(launcher),
        variant_(*launcher.index_.variants()->Get(config.variant())),
        fields_(fields),
        buffers_(buffers),
        plan_(Code(variant_, config), fields, launcher.cus_, round) {
    plan_.run_to(variant_.launch_instructions());
    for (uint32_t i = 0; i < variant_.steps()->size(); ++i) {
      const int32_t kernel = config.kernels()->Get(i);
      if (kernel >= 0 && holds(plan_[variant_.steps()->Get(i)->active()])) {
        functions_[i] = launcher.loader_.function(kernel, context, stream);
      }
    }
  }

  void make_ready(uint32_t step_number, std::span<int64_t> words) const {
    const format::Step& step = *variant_.steps()->Get(step_number);
    const BoundPlan bound(plan_, buffers_);
    std::ranges::fill(words, 0);
    Ready ready = {
        .rounds = variant_.rounds() != 0 ? static_cast<uint32_t>(plan_[variant_.rounds()]) : 1};
    const bool is_active = holds(plan_[step.active()]);
    if (const format::Fill* fill = step.fill(); is_active && fill != nullptr) {
      ready.target = bound.address(*fill->pointer());
      ready.fill_bytes = plan_[fill->bytes()];
      ready.fill_value = fill->value();
    } else if (is_active) {
      const format::Dispatch& dispatch = *step.dispatch();
      ready.target = functions_[step_number];
      ready.grid = bound.extent(*dispatch.grid());
      ready.cluster = bound.extent(*dispatch.cluster());
      bound.write_arguments(dispatch, launcher_.driver_,
                            reinterpret_cast<std::byte*>(words.data() + kReadyWords));
    }
    std::memcpy(words.data(), &ready, sizeof(ready));
  }

  std::vector<Region> regions() const {
    std::vector<Region> regions;
    const ResolvedProblem problem(launcher_.type_, fields_);
    size_t index = 0;
    for (const format::Tensor* tensor : *launcher_.type_.signature().tensors()) {
      const void* base = buffers_.tensor(index++);
      if (base != nullptr && holds(problem[tensor->used()])) {
        regions.push_back(problem.region(*tensor, base));
      }
    }
    for (const format::Slice* slice : *variant_.workspace()) {
      if (plan_[slice->bytes()] <= 0) continue;
      regions.push_back(
          {.name = slice->name()->c_str(),
           .base = static_cast<std::byte*>(buffers_.workspace) + plan_[slice->offset()],
           .element_bytes = 1,
           .rank = 1,
           .shape = {plan_[slice->bytes()]},
           .strides = {1},
           .writable = true});
    }
    return regions;
  }

 private:
  Launcher& launcher_;
  const format::Variant& variant_;
  std::span<const int64_t> fields_;
  const Buffers& buffers_;
  Evaluation plan_;
  std::array<void*, kMaxSteps> functions_ = {};
};

Launcher::Launcher(const Section& section, const ProblemType& type, Driver& driver,
                   const Controls& controls)
    : index_(section.index()),
      type_(type),
      driver_(driver),
      cus_(controls.cus),
      checks_memory_(driver.checks_memory()),
      tensor_count_(type.signature().tensors()->size()),
      first_step_(1),
      prepared_(kKeyHeadWords + type.field_count() + tensor_count_, most_words(index_)),
      loader_(section, driver) {
  for (const format::Config* config : *index_.configs()) {
    const auto& steps = *index_.variants()->Get(config->variant())->steps();
    for (uint32_t i = 0; i < steps.size(); ++i) {
      const int32_t number = config->kernels()->Get(i);
      if (steps.Get(i)->fill() != nullptr) {
        steps_.push_back({.step = i});
      } else if (number >= 0) {
        const format::Kernel& kernel = *index_.kernels()->Get(number);
        steps_.push_back(
            {i, kernel.name()->c_str(), kernel.threads(), kernel.dynamic_shared_bytes(),
             kernel.argument_bytes(),
             controls.overlaps_launches && steps.Get(i)->dispatch()->overlaps_previous(),
             parameter_offsets(kernel)});
      }
    }
    first_step_.push_back(steps_.size());
  }
}

void Launcher::launch(uint32_t config, std::span<const int64_t> fields, const Buffers& buffers,
                      void* stream) {
  in_context(driver_, [&](const Context& context) {
    for (uint32_t round = 0, rounds = 1; round < rounds; ++round)
      rounds = issue(config, fields, round, buffers, context, stream);
  });
}

uint32_t Launcher::issue(uint32_t config, std::span<const int64_t> fields, uint32_t round,
                         const Buffers& buffers, const Context& context, void* stream) {
  // NOLINTNEXTLINE(*-member-init): filled as far as key_words
  std::array<int64_t, kKeyHeadWords + PYHIP_AOT_MAX_FIELDS + PYHIP_AOT_MAX_TENSORS> key;
  uint32_t key_words = 1;  // the first is the round and the step
  key[key_words++] = static_cast<int64_t>(context.id);
  key[key_words++] = std::bit_cast<int64_t>(buffers.workspace);
  for (const int64_t field : fields) key[key_words++] = field;
  for (uint32_t i = 0; i < tensor_count_; ++i)
    key[key_words++] = std::bit_cast<int64_t>(buffers.tensor(i));
  const uint64_t launch_hash = hash_words(&key[1], key_words - 1) + (uint64_t{round} * kMaxSteps);

  // A union, since std::optional would clear the registers' eight kilobytes on every launch.
  union Lazy {
    Lazy() {}  // NOLINT(*-member-init)
    Preparation value;
  } lazy;
  const Preparation* preparation = nullptr;
  const auto prepared = [&]() -> const Preparation& {
    if (preparation == nullptr) {
      preparation = new (&lazy.value) Preparation(*this, *index_.configs()->Get(config), fields,
                                                  round, buffers, context, stream);
    }
    return *preparation;
  };
  std::vector<Region> regions;
  if (checks_memory_) regions = prepared().regions();

  uint32_t rounds = 1;
  for (uint32_t i = first_step_[config]; i < first_step_[config + 1]; ++i) {
    const StepKernel& step = steps_[i];
    // NOLINTNEXTLINE(*-member-init): filled as far as the step needs
    alignas(64) std::array<int64_t, kReadyWords + (kMaxArgumentBytes / 8)> buffer;
    const std::span words(buffer.data(), words_for(step.argument_bytes));
    key[0] = int64_t{round} << 32 | i;
    if (!prepared_.find(launch_hash + i, key.data(), words)) {
      prepared().make_ready(step.step, words);
      prepared_.insert(launch_hash + i, key.data(), words);
    }
    Ready ready;  // NOLINT(*-member-init)
    std::memcpy(&ready, words.data(), sizeof(ready));
    rounds = ready.rounds;
    if (ready.target == nullptr) continue;
    if (step.symbol == nullptr) {
      driver_.fill(ready.target, ready.fill_value, ready.fill_bytes, stream);
      continue;
    }
    driver_.launch(
        {.symbol = step.symbol,
         .function = ready.target,
         .grid = ready.grid,
         .cluster = ready.cluster,
         .threads = step.threads,
         .dynamic_shared_bytes = step.dynamic_shared_bytes,
         .overlaps_previous = step.overlaps_previous,
         .arguments = std::as_writable_bytes(words.subspan(kReadyWords)).first(step.argument_bytes),
         .regions = regions,
         .parameter_offsets = step.parameter_offsets},
        stream);
  }
  return rounds;
}

void Launcher::preload(uint32_t config) {
  in_context(driver_, [&](const Context& context) {
    for (const int32_t kernel : *index_.configs()->Get(config)->kernels()) {
      if (kernel >= 0) loader_.function(kernel, context, nullptr);
    }
  });
}

}  // namespace pyhip_aot::runtime
