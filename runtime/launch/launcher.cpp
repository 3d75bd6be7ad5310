#include "runtime/launch/launcher.h"

#include <bit>
#include <cstring>

#include "runtime/drivers/in_context.h"

namespace pyhip_aot::runtime {
namespace {

std::byte* address(const format::Pointer& pointer, int64_t offset, const Buffers& buffers) {
  const void* base = nullptr;
  if (pointer.base() == format::Base::Tensor) base = buffers.tensor(pointer.tensor());
  if (pointer.base() == format::Base::Workspace) base = buffers.workspace;
  return base != nullptr ? static_cast<std::byte*>(const_cast<void*>(base)) + offset : nullptr;
}

// The start of a step that is ready to issue. A kernel's arguments follow it, with offsets in place
// of pointers, and then a MapOrigin for each tensor map.
struct Ready {
  void* function;
  int64_t fill_offset;
  uint64_t fill_bytes;
  uint32_t rounds;  // of the whole plan
  bool is_active;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> cluster;
};

struct MapOrigin {
  int64_t offset;
  void* encoded_address;
};

constexpr uint32_t kReadyWords = 8;  // so that the arguments are aligned for tensor maps
constexpr uint32_t kKeyHeadWords = 3;
static_assert(sizeof(Ready) <= kReadyWords * sizeof(int64_t));

constexpr uint32_t origins_word(uint32_t argument_bytes) {
  return kReadyWords + ((argument_bytes + 7) / 8);
}

constexpr uint32_t words_for(uint32_t argument_bytes, uint32_t maps) {
  return origins_word(argument_bytes) + (maps * sizeof(MapOrigin) / sizeof(int64_t));
}

// Makes a ready step's arguments those of one launch.
void bind_pointers(const format::Dispatch& dispatch, const Buffers& buffers, Driver& driver,
                   std::byte* arguments, const int64_t* origins) {
  for (const format::PointerArgument* argument : *dispatch.pointers()) {
    int64_t offset = 0;
    std::memcpy(&offset, arguments + argument->position(), sizeof(offset));
    void* const value = address(argument->pointer(), offset, buffers);
    std::memcpy(arguments + argument->position(), static_cast<const void*>(&value), sizeof(value));
  }
  for (const format::TensorMapArgument* map : *dispatch.tensor_maps()) {
    MapOrigin origin;  // NOLINT(*-member-init)
    std::memcpy(&origin, origins, sizeof(origin));
    origins += sizeof(origin) / sizeof(int64_t);
    void* const base = address(*map->pointer(), origin.offset, buffers);
    if (base != origin.encoded_address) driver.move_tensor_map(base, arguments + map->position());
  }
}

// A plan's values, turned into what a driver takes.
class PlanValues {
 public:
  explicit PlanValues(const Evaluation& plan) : plan_(plan) {}

  std::array<uint32_t, 3> extent(const format::Extent& extent) const {
    return {narrow(extent.x()), narrow(extent.y()), narrow(extent.z())};
  }

  void write_arguments(const format::Dispatch& dispatch, const Buffers& buffers, Driver& driver,
                       std::byte* out, int64_t* origins) const {
    for (const format::ScalarArgument* scalar : *dispatch.scalars()) {
      const int64_t value = plan_[scalar->value()];
      if (scalar->bytes() == sizeof(int32_t)) {
        std::memcpy(out + scalar->position(), &value, sizeof(int32_t));
      } else {
        std::memcpy(out + scalar->position(), &value, sizeof(int64_t));
      }
    }
    for (const format::PointerArgument* argument : *dispatch.pointers()) {
      const int64_t offset = plan_[argument->pointer().offset()];
      std::memcpy(out + argument->position(), &offset, sizeof(offset));
    }
    for (const format::TensorMapArgument* map : *dispatch.tensor_maps()) {
      const TensorMapRequest request = tensor_map(*map, buffers);
      if (request.base != nullptr) driver.encode_tensor_map(request, out + map->position());
      const MapOrigin origin = {plan_[map->pointer()->offset()], request.base};
      std::memcpy(origins, &origin, sizeof(origin));
      origins += sizeof(origin) / sizeof(int64_t);
    }
  }

 private:
  uint32_t narrow(uint16_t reg) const { return static_cast<uint32_t>(plan_[reg]); }

  TensorMapRequest tensor_map(const format::TensorMapArgument& map, const Buffers& buffers) const {
    const format::Pointer& pointer = *map.pointer();
    TensorMapRequest request = {.base = address(pointer, plan_[pointer.offset()], buffers),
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
};

std::span<const uint16_t> parameter_offsets(const format::Kernel& kernel) {
  const flatbuffers::Vector<uint16_t>* offsets = kernel.parameter_offsets();
  if (offsets == nullptr) return {};
  return {offsets->data(), offsets->size()};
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

  void make_ready(const StepKernel& kernel, std::span<int64_t> words) const {
    const format::Step& step = *kernel.step;
    std::ranges::fill(words, 0);
    Ready ready = {
        .rounds = variant_.rounds() != 0 ? static_cast<uint32_t>(plan_[variant_.rounds()]) : 1,
        .is_active = holds(plan_[step.active()])};
    if (const format::Fill* fill = step.fill(); ready.is_active && fill != nullptr) {
      ready.fill_offset = plan_[fill->pointer()->offset()];
      ready.fill_bytes = plan_[fill->bytes()];
    } else if (ready.is_active) {
      const format::Dispatch& dispatch = *step.dispatch();
      const PlanValues values(plan_);
      ready.function = functions_[kernel.number];
      ready.grid = values.extent(*dispatch.grid());
      ready.cluster = values.extent(*dispatch.cluster());
      values.write_arguments(dispatch, buffers_, launcher_.driver_,
                             reinterpret_cast<std::byte*>(words.data() + kReadyWords),
                             words.data() + origins_word(kernel.argument_bytes));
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
      steps_(list_steps(index_, controls, first_step_)),
      prepared_(kKeyHeadWords + type.field_count(),
                steps_.empty() ? 0 : std::ranges::max(steps_, {}, &StepKernel::words).words),
      loader_(section, driver) {}

std::vector<Launcher::StepKernel> Launcher::list_steps(const format::Index& index,
                                                       const Controls& controls,
                                                       std::vector<uint32_t>& first_steps) {
  std::vector<StepKernel> listed;
  for (const format::Config* config : *index.configs()) {
    first_steps.push_back(listed.size());
    const auto& steps = *index.variants()->Get(config->variant())->steps();
    for (uint32_t i = 0; i < steps.size(); ++i) {
      const format::Step* step = steps.Get(i);
      const int32_t number = config->kernels()->Get(i);
      if (step->fill() != nullptr) {
        listed.push_back({.step = step, .number = i, .words = kReadyWords});
      } else if (number >= 0) {
        const format::Kernel& kernel = *index.kernels()->Get(number);
        const format::Dispatch& dispatch = *step->dispatch();
        listed.push_back(
            {step, i, words_for(kernel.argument_bytes(), dispatch.tensor_maps()->size()),
             kernel.name()->c_str(), kernel.threads(), kernel.dynamic_shared_bytes(),
             kernel.argument_bytes(), controls.overlaps_launches && dispatch.overlaps_previous(),
             parameter_offsets(kernel)});
      }
    }
  }
  first_steps.push_back(listed.size());
  return listed;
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
  std::array<int64_t, kKeyHeadWords + PYHIP_AOT_MAX_FIELDS> key;
  int64_t nulls = int64_t{buffers.workspace == nullptr};
  for (uint32_t i = 0; i < tensor_count_; ++i)
    nulls = nulls << 1 | int64_t{buffers.tensor(i) == nullptr};
  uint32_t key_words = 1;  // the first is the round and the step
  key[key_words++] = static_cast<int64_t>(context.id);
  key[key_words++] = nulls;
  for (const int64_t field : fields) key[key_words++] = field;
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
    alignas(64) std::array<int64_t, words_for(kMaxArgumentBytes, kMaxTensorMaps)> buffer;
    const std::span words(buffer.data(), step.words);
    key[0] = int64_t{round} << 32 | i;
    if (!prepared_.find(launch_hash + i, key.data(), words)) {
      prepared().make_ready(step, words);
      prepared_.insert(launch_hash + i, key.data(), words);
    }
    Ready ready;  // NOLINT(*-member-init)
    std::memcpy(&ready, words.data(), sizeof(ready));
    rounds = ready.rounds;
    if (!ready.is_active) continue;
    if (step.symbol == nullptr) {
      const format::Fill& fill = *step.step->fill();
      if (void* start = address(*fill.pointer(), ready.fill_offset, buffers))
        driver_.fill(start, fill.value(), ready.fill_bytes, stream);
      continue;
    }
    const std::span arguments =
        std::as_writable_bytes(words.subspan(kReadyWords)).first(step.argument_bytes);
    bind_pointers(*step.step->dispatch(), buffers, driver_, arguments.data(),
                  words.data() + origins_word(step.argument_bytes));
    driver_.launch({.symbol = step.symbol,
                    .function = ready.function,
                    .grid = ready.grid,
                    .cluster = ready.cluster,
                    .threads = step.threads,
                    .dynamic_shared_bytes = step.dynamic_shared_bytes,
                    .overlaps_previous = step.overlaps_previous,
                    .arguments = arguments,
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
