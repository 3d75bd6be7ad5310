// Checks every position and count in an index against what it points into.
#include <algorithm>
#include <utility>

#include "runtime/drivers/driver.h"
#include "runtime/package/package.h"
#include "runtime/program.h"

namespace pyhip_aot::runtime {
namespace {

using format::FieldKind;
using RegisterList = flatbuffers::Vector<uint16_t>;

template <class List, class Predicate>
bool all(const List* list, Predicate predicate) {
  return std::all_of(list->begin(), list->end(), predicate);
}

// FlatBuffers checks the alignment of a list's length, but not of its elements.
template <class Element>
bool is_aligned(const flatbuffers::Vector<Element>* list) {
  return list->size() == 0 ||
         reinterpret_cast<uintptr_t>(list->Data()) % alignof(std::remove_pointer_t<Element>) == 0;
}

// The registers that are set once a program has run some way.
struct Live {
  uint32_t count;

  bool has(std::initializer_list<uint16_t> registers) const {
    return std::ranges::all_of(registers, [&](uint16_t r) { return r < count; });
  }
  bool has(const RegisterList* registers) const {
    return all(registers, [&](uint16_t r) { return r < count; });
  }
  bool has(const format::Extent* extent) const {
    return has({extent->x(), extent->y(), extent->z()});
  }
  bool has(const CheckList* checks) const {
    return all(checks, [&](auto* c) { return c->value() < count && has(c->operands()); });
  }
  bool has(const format::Work* w) const {
    return has({w->active(), w->grid_blocks(), w->cluster_blocks(), w->occupancy(), w->blocks(),
                w->flops(), w->bytes(), w->round_trips(), w->in_flight(), w->rate_percent(),
                w->overhead_ns()});
  }
};

class IndexChecker {
 public:
  explicit IndexChecker(const format::Index& index)
      : index_(index), signature_(*index.signature()), fields_(signature_.fields()->size()) {}

  bool signature_is_sound() const {
    const format::Program& program = *signature_.program();
    const Live live = live_after(program, program.instructions()->size());
    const auto field_is_sound = [&](const format::Field* field) {
      return field->kind() <= FieldKind::MAX && live.has({field->resolved()}) &&
             (field->kind() == FieldKind::Option) == (field->choices()->size() > 0);
    };
    const auto tensor_is_sound = [&](const format::Tensor* t) {
      const uint32_t rank = t->shape()->size();
      return live.has({t->dtype(), t->element_bytes(), t->used(), t->present()}) &&
             live.has(t->shape()) && live.has(t->strides()) && rank >= 1 && rank <= kMaxRank &&
             t->strides()->size() == rank && t->shape_text()->size() == rank &&
             t->access() <= format::Access::MAX;
    };
    return fields_ <= PYHIP_AOT_MAX_FIELDS &&
           signature_.tensors()->size() <= PYHIP_AOT_MAX_TENSORS && program_is_sound(program) &&
           signature_.constants()->size() == program.constant_count() &&
           all(signature_.fields(), field_is_sound) && fields_are_in_order() &&
           count_of(FieldKind::Alignment) == 1 && all(signature_.tensors(), tensor_is_sound) &&
           live.has(signature_.checks()) &&
           live.has({signature_.is_legal(), signature_.has_output(), signature_.bytes(),
                     signature_.flops()}) &&
           all(index_.generals(), [&](const auto* general) { return live.has({general->when()}); });
  }

  bool variant_is_sound(const format::Variant& variant) const {
    const format::Program& program = *variant.program();
    const Live launch = live_after(program, variant.launch_instructions());
    const Live work = live_after(program, variant.work_instructions());
    const Live whole = live_after(program, program.instructions()->size());
    return program_is_sound(program) && launch.count <= whole.count && work.count <= whole.count &&
           whole.has(variant.checks()) &&
           whole.has({variant.fits(), variant.workspace_bytes(), variant.doubt_percent()}) &&
           (variant.rounds() == 0 ||
            (program.constant_count() > 0 && launch.has({variant.rounds()}))) &&
           all(variant.work(), [&](auto* w) { return work.has(w); }) &&
           all(variant.workspace(),
               [&](auto* s) { return launch.has({s->offset(), s->bytes()}); }) &&
           variant.steps()->size() <= kMaxSteps &&
           all(variant.steps(), [&](const auto* step) { return step_is_sound(*step, launch); });
  }

  bool config_is_sound(const format::Config& config) const {
    const uint32_t kernel_count = index_.kernels()->size();
    if (config.variant() >= index_.variants()->size()) return false;
    const format::Variant& variant = *index_.variants()->Get(config.variant());
    if (config.constants()->size() != variant.program()->constant_count() ||
        config.parameters()->size() != variant.parameters()->size() ||
        config.kernels()->size() != variant.steps()->size() ||
        config.main_kernel() >= kernel_count) {
      return false;
    }
    for (uint32_t step = 0; step < variant.steps()->size(); ++step) {
      const int32_t kernel = config.kernels()->Get(step);
      if (kernel < -1 || kernel >= static_cast<int64_t>(kernel_count)) return false;
    }
    return true;
  }

  static bool parameters_are_sound(const format::Kernel& kernel) {
    const flatbuffers::Vector<uint16_t>* offsets = kernel.parameter_offsets();
    if (offsets == nullptr) return true;
    const auto is_inside = [&](uint16_t offset) { return offset < kernel.argument_bytes(); };
    return offsets->size() <= kMaxParameters &&
           std::all_of(offsets->begin(), offsets->end(), is_inside);
  }

  bool code_is_sound(uint64_t frame_bytes) const {
    if (!is_aligned(index_.frames())) return false;
    uint64_t offset = 0;
    for (const format::Frame* frame : *index_.frames()) {
      if (frame->offset() != offset) return false;
      offset += stored_bytes(*frame);
    }
    const auto image_is_sound = [&](const format::Image* image) {
      return image->frame() < index_.frames()->size() && image->bytes() > 0 &&
             uint64_t{image->offset()} + image->bytes() <=
                 index_.frames()->Get(image->frame())->plain_bytes();
    };
    return offset == frame_bytes && all(index_.images(), image_is_sound) &&
           all(index_.kernels(), [&](const format::Kernel* kernel) {
             return kernel->image() < index_.images()->size() &&
                    kernel->argument_bytes() <= kMaxArgumentBytes && parameters_are_sound(*kernel);
           });
  }

  bool rows_are_sound() const {
    const uint64_t axes = count_of(FieldKind::Dim) + 1;
    const uint32_t configs = index_.configs()->size();
    uint64_t groups = 1;
    for (const format::Field* field : *signature_.fields()) {
      groups = std::min<uint64_t>(groups * std::max(1U, field->choices()->size()), UINT32_MAX);
    }
    const auto row_is_sound = [&](const format::Row* row) {
      return row->config() < configs && row->split_axis() < axes &&
             row->source() <= format::Source::MAX;
    };
    const auto group_is_sound = [&](const format::Group* g) {
      return uint64_t{g->first_row()} + g->row_count() <= index_.rows()->size() &&
             uint64_t{g->first_general()} + g->general_count() <= index_.generals()->size();
    };
    return index_.groups()->size() == groups && all(index_.groups(), group_is_sound) &&
           index_.row_keys()->size() == index_.rows()->size() * axes &&
           is_aligned(index_.row_keys()) && is_aligned(index_.rows()) &&
           all(index_.rows(), row_is_sound) &&
           all(index_.generals(), [&](const auto* general) { return general->config() < configs; });
  }

 private:
  Live live_after(const format::Program& program, uint32_t instructions) const {
    return {fields_ + 1 + program.constant_count() + instructions};
  }

  uint64_t count_of(FieldKind kind) const {
    return std::count_if(signature_.fields()->begin(), signature_.fields()->end(),
                         [&](const format::Field* field) { return field->kind() == kind; });
  }

  bool fields_are_in_order() const {
    FieldKind last = FieldKind::MIN;
    return all(signature_.fields(), [&](const format::Field* field) {
      return std::exchange(last, field->kind()) <= field->kind();
    });
  }

  bool program_is_sound(const format::Program& program) const {
    Live live = live_after(program, 0);
    for (const format::Instruction* i : *program.instructions()) {
      if (i->opcode() > format::Opcode::MAX || !live.has({i->a(), i->b(), i->c()})) return false;
      ++live.count;
    }
    return live.count <= kMaxRegisters;
  }

  bool pointer_is_sound(const format::Pointer& pointer, Live live) const {
    return pointer.base() <= format::Base::MAX && live.has({pointer.offset()}) &&
           (pointer.base() != format::Base::Tensor ||
            pointer.tensor() < signature_.tensors()->size());
  }

  bool tensor_map_is_sound(const format::TensorMapArgument& map, Live live) const {
    const uint32_t rank = map.shape()->size();
    return map.position() + kTensorMapBytes <= kMaxArgumentBytes && map.position() % 64 == 0 &&
           pointer_is_sound(*map.pointer(), live) && rank <= TensorMapRequest().shape.size() &&
           map.box()->size() == rank && map.stride_bytes()->size() + 1 == rank &&
           live.has({map.element_bytes(), map.swizzle_bytes(), map.l2_promotion_bytes()}) &&
           live.has(map.shape()) && live.has(map.stride_bytes()) && live.has(map.box());
  }

  bool step_is_sound(const format::Step& step, Live live) const {
    if (!live.has({step.active()})) return false;
    if (const format::Fill* fill = step.fill()) {
      return pointer_is_sound(*fill->pointer(), live) && live.has({fill->bytes()});
    }
    const auto scalar_is_sound = [&](const format::ScalarArgument* scalar) {
      return (scalar->bytes() == 4 || scalar->bytes() == 8) && live.has({scalar->value()}) &&
             scalar->position() + sizeof(int64_t) <= kMaxArgumentBytes;
    };
    const auto pointer_argument_is_sound = [&](const format::PointerArgument* argument) {
      return argument->position() + sizeof(void*) <= kMaxArgumentBytes &&
             pointer_is_sound(argument->pointer(), live);
    };
    const format::Dispatch* dispatch = step.dispatch();
    return dispatch != nullptr && live.has(dispatch->grid()) && live.has(dispatch->cluster()) &&
           all(dispatch->scalars(), scalar_is_sound) &&
           all(dispatch->pointers(), pointer_argument_is_sound) &&
           dispatch->tensor_maps()->size() <= kMaxTensorMaps &&
           all(dispatch->tensor_maps(), [&](auto* map) { return tensor_map_is_sound(*map, live); });
  }

  const format::Index& index_;
  const format::Signature& signature_;
  uint32_t fields_;
};

}  // namespace

const char* find_index_fault(const format::Index& index, uint64_t frame_bytes) {
  const IndexChecker checker(index);
  if (!checker.signature_is_sound()) return "has a malformed signature";
  if (!all(index.variants(), [&](const auto* v) { return checker.variant_is_sound(*v); })) {
    return "has a malformed launch plan";
  }
  if (!all(index.configs(), [&](const auto* c) { return checker.config_is_sound(*c); })) {
    return "has a malformed configuration";
  }
  if (!checker.code_is_sound(frame_bytes)) return "places its code wrongly";
  if (!checker.rows_are_sound()) return "has malformed rows";
  return nullptr;
}

}  // namespace pyhip_aot::runtime
