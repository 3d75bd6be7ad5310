// The C ABI: checks for nulls, calls the runtime, and turns exceptions into statuses.
#include "pyhip_aot/pyhip_aot.h"
#include "runtime/c_guard.h"
#include "runtime/describe.h"
#include "runtime/device.h"

namespace runtime = pyhip_aot::runtime;

struct pyhip_aot_package {
  runtime::Layers layers;
};

namespace {

constexpr size_t kMaxOptionsBytes = 4096;

using runtime::guarded;
using runtime::required;

runtime::Op& op_of(pyhip_aot_op* op) { return *static_cast<runtime::Op*>(required(op, "op")); }

const runtime::Op& op_of(const pyhip_aot_op* op) {
  return *static_cast<const runtime::Op*>(required(op, "op"));
}

const pyhip_aot::format::Tensor* tensor_of(const pyhip_aot_op* op, size_t index) {
  if (op == nullptr) return nullptr;
  const auto& tensors = *op_of(op).type().signature().tensors();
  return index < tensors.size() ? tensors.Get(index) : nullptr;
}

// Fields that the caller's release does not have keep their defaults.
pyhip_aot_device_options with_defaults(const pyhip_aot_device_options* given) {
  pyhip_aot_device_options options = PYHIP_AOT_DEVICE_OPTIONS_INIT;
  if (given == nullptr) return options;
  if (given->struct_size < sizeof(size_t) || given->struct_size > kMaxOptionsBytes) {
    runtime::fail(PYHIP_AOT_INVALID_ARGUMENT, "the device options have struct_size ",
                  given->struct_size, "; start from PYHIP_AOT_DEVICE_OPTIONS_INIT");
  }
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->struct_size);
  if (bytes.find_first_not_of('\0', sizeof(options)) != bytes.npos) {
    runtime::fail(PYHIP_AOT_INVALID_ARGUMENT, "the device options set a field that pyhip-aot ",
                  pyhip_aot_version(), " does not have; upgrade the library");
  }
  bytes.copy(reinterpret_cast<char*>(&options), sizeof(options));
  return options;
}

}  // namespace

const char* pyhip_aot_version() { return PYHIP_AOT_VERSION; }

pyhip_aot_status pyhip_aot_open(const char* path, pyhip_aot_package** package,
                                pyhip_aot_error* error) {
  return guarded(error, [&] {
    *required(package, "package") = nullptr;
    *package = new pyhip_aot_package{{runtime::Package::open(required(path, "path"))}};
  });
}

pyhip_aot_status pyhip_aot_open_memory(const void* data, size_t bytes, pyhip_aot_package** package,
                                       pyhip_aot_error* error) {
  return guarded(error, [&] {
    *required(package, "package") = nullptr;
    const runtime::Bytes contents(static_cast<const std::byte*>(required(data, "data")), bytes);
    *package = new pyhip_aot_package{{runtime::Package::open_memory(contents)}};
  });
}

pyhip_aot_status pyhip_aot_open_layers(const pyhip_aot_package* const* layers, size_t count,
                                       pyhip_aot_package** package, pyhip_aot_error* error) {
  return guarded(error, [&] {
    *required(package, "package") = nullptr;
    if (count == 0) runtime::fail(PYHIP_AOT_INVALID_ARGUMENT, "give at least one layer");
    runtime::Layers all;
    for (const pyhip_aot_package* layer : std::span(required(layers, "layers"), count)) {
      for (const auto& part : required(layer, "layers[i]")->layers) all.push_back(part);
    }
    *package = new pyhip_aot_package{std::move(all)};
  });
}

const char* pyhip_aot_package_target(const pyhip_aot_package* package, size_t index) {
  if (package == nullptr) return nullptr;
  std::vector<std::string_view> targets;
  guarded(nullptr, [&] {
    for (const auto& layer : package->layers) {
      for (const auto* entry : layer->entries()) {
        const std::string_view target = runtime::view(entry->target());
        if (std::ranges::find(targets, target) == targets.end()) targets.push_back(target);
      }
    }
  });
  // NOLINTNEXTLINE(*-stringview-data-usage): the package's strings end with a zero
  return index < targets.size() ? targets[index].data() : nullptr;
}

void pyhip_aot_close(pyhip_aot_package* package) { delete package; }

pyhip_aot_status pyhip_aot_device_open(const pyhip_aot_package* package, const char* name,
                                       const pyhip_aot_device_options* options,
                                       pyhip_aot_device** device, pyhip_aot_error* error) {
  return guarded(error, [&] {
    *required(device, "device") = nullptr;
    *device = new runtime::Device(required(package, "package")->layers,
                                  runtime::open_driver(name != nullptr ? name : ""),
                                  with_defaults(options));
  });
}

void pyhip_aot_device_close(pyhip_aot_device* device) {
  delete static_cast<runtime::Device*>(device);
}

const char* pyhip_aot_device_target(const pyhip_aot_device* device) {
  return device != nullptr ? static_cast<const runtime::Device*>(device)->target().c_str() : "";
}

pyhip_aot_status pyhip_aot_find_op(pyhip_aot_device* device, const char* name, pyhip_aot_op** op,
                                   pyhip_aot_error* error) {
  return guarded(error, [&] {
    *required(op, "op") = nullptr;
    *op = &static_cast<runtime::Device*>(required(device, "device"))->op(required(name, "name"));
  });
}

pyhip_aot_status pyhip_aot_problem_init(const pyhip_aot_op* op, pyhip_aot_problem* problem,
                                        const char* text, pyhip_aot_error* error) {
  return guarded(error, [&] {
    *required(problem, "problem") = op_of(op).type().parse(text != nullptr ? text : "");
  });
}

pyhip_aot_status pyhip_aot_problem_set(const pyhip_aot_op* op, pyhip_aot_problem* problem,
                                       const char* field, int64_t value, pyhip_aot_error* error) {
  return guarded(error, [&] {
    op_of(op).type().set(*required(problem, "problem"), required(field, "field"), value);
  });
}

pyhip_aot_status pyhip_aot_problem_set_text(const pyhip_aot_op* op, pyhip_aot_problem* problem,
                                            const char* field, const char* value,
                                            pyhip_aot_error* error) {
  return guarded(error, [&] {
    op_of(op).type().set_text(*required(problem, "problem"), required(field, "field"),
                              required(value, "value"));
  });
}

int pyhip_aot_field_index(const pyhip_aot_op* op, const char* field) {
  return op != nullptr && field != nullptr ? op_of(op).type().find_field(field) : -1;
}

int pyhip_aot_tensor_index(const pyhip_aot_op* op, const char* tensor) {
  return op != nullptr && tensor != nullptr ? op_of(op).type().find_tensor(tensor) : -1;
}

const char* pyhip_aot_op_name(const pyhip_aot_device* device, size_t index) {
  return device != nullptr ? static_cast<const runtime::Device*>(device)->op_name(index) : nullptr;
}

int pyhip_aot_describe_field(const pyhip_aot_op* op, size_t index, pyhip_aot_field_info* info) {
  if (op == nullptr || info == nullptr || index >= op_of(op).type().field_count()) return 0;
  *info = runtime::describe_field(op_of(op).type().field(index));
  return 1;
}

int pyhip_aot_describe_tensor(const pyhip_aot_op* op, size_t index, pyhip_aot_tensor_info* info) {
  const auto* tensor = tensor_of(op, index);
  if (tensor == nullptr || info == nullptr) return 0;
  *info = runtime::describe_tensor(op_of(op).type(), *tensor);
  return 1;
}

int pyhip_aot_describe_choice(const pyhip_aot_op* op, size_t field, size_t index,
                              pyhip_aot_choice_info* info) {
  if (op == nullptr || info == nullptr || field >= op_of(op).type().field_count()) return 0;
  const runtime::ProblemType& type = op_of(op).type();
  const auto& choices = *type.field(field).choices();
  if (index >= choices.size()) return 0;
  const auto write = [&] {
    *info = {};
    runtime::spell(choices.Get(index), type.signature()).copy(info->text, sizeof(info->text) - 1);
  };
  return guarded(nullptr, write) == PYHIP_AOT_OK ? 1 : 0;
}

const char* pyhip_aot_op_summary(const pyhip_aot_op* op) {
  return op != nullptr ? op_of(op).type().signature().summary()->c_str() : nullptr;
}

const char* pyhip_aot_tensor_summary(const pyhip_aot_op* op, size_t tensor) {
  const auto* described = tensor_of(op, tensor);
  return described != nullptr ? described->summary()->c_str() : nullptr;
}

const char* pyhip_aot_extent_text(const pyhip_aot_op* op, size_t tensor, size_t axis) {
  const auto* described = tensor_of(op, tensor);
  if (described == nullptr || axis >= described->shape_text()->size()) return nullptr;
  return described->shape_text()->Get(axis)->c_str();
}

pyhip_aot_status pyhip_aot_tensor_layouts(const pyhip_aot_op* op, const pyhip_aot_problem* problem,
                                          pyhip_aot_layout* layouts, size_t count,
                                          pyhip_aot_error* error) {
  return guarded(error, [&] {
    runtime::describe_layouts(op_of(op).type(), *required(problem, "problem"),
                              {required(layouts, "layouts"), count});
    for (pyhip_aot_layout& layout : std::span(layouts, count))
      std::ranges::fill(layout.reserved, 0);
  });
}

pyhip_aot_status pyhip_aot_select(pyhip_aot_op* op, const pyhip_aot_problem* problem,
                                  pyhip_aot_selection* selection, pyhip_aot_error* error) {
  return guarded(error, [&] {
    runtime::Op::forget(*required(selection, "selection"));
    op_of(op).select(*required(problem, "problem"), *selection);
  });
}

pyhip_aot_status pyhip_aot_select_config(pyhip_aot_op* op, const pyhip_aot_problem* problem,
                                         const char* config, pyhip_aot_selection* selection,
                                         pyhip_aot_error* error) {
  return guarded(error, [&] {
    runtime::Op::forget(*required(selection, "selection"));
    op_of(op).select_config(*required(problem, "problem"), required(config, "config"), *selection);
  });
}

pyhip_aot_status pyhip_aot_launch(const pyhip_aot_selection* selection, const void* const* tensors,
                                  size_t tensor_count, void* workspace, uint64_t workspace_bytes,
                                  void* stream, pyhip_aot_error* error) {
  return guarded(error, [&] {
    const runtime::Buffers buffers = {
        {tensors, tensors != nullptr ? tensor_count : 0}, workspace, workspace_bytes};
    runtime::Op::launch(*required(selection, "selection"), buffers, stream);
  });
}

pyhip_aot_status pyhip_aot_preload(pyhip_aot_op* op, const pyhip_aot_problem* problem,
                                   const char* dim, int64_t first, int64_t last,
                                   pyhip_aot_error* error) {
  return guarded(error,
                 [&] { op_of(op).preload(*required(problem, "problem"), {dim, first, last}); });
}

pyhip_aot_status pyhip_aot_max_workspace(pyhip_aot_op* op, const pyhip_aot_problem* problem,
                                         const char* dim, int64_t first, int64_t last,
                                         uint64_t* bytes, pyhip_aot_error* error) {
  return guarded(error, [&] {
    *required(bytes, "bytes") =
        op_of(op).max_workspace(*required(problem, "problem"), {dim, first, last});
  });
}

uint64_t pyhip_aot_selection_count(const pyhip_aot_op* op, pyhip_aot_match match) {
  const bool counted = match >= PYHIP_AOT_MATCH_EXACT && match <= PYHIP_AOT_MATCH_GENERAL;
  return op != nullptr && counted ? op_of(op).selections(match) : 0;
}
