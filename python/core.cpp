// pyhip_aot._core: the C ABI as Python objects. Tensors are addresses here.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "launches.h"
#include "pyhip_aot/pyhip_aot.hpp"

namespace {

namespace nb = nanobind;
using namespace pyhip_aot;

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Exception& error) {
    const pyhip_aot_status status = error.status();
    PyObject* kind = PyExc_RuntimeError;
    if (status == PYHIP_AOT_INVALID_ARGUMENT || status == PYHIP_AOT_MISALIGNED)
      kind = PyExc_ValueError;
    if (status == PYHIP_AOT_IO_ERROR || status == PYHIP_AOT_MISSING_DRIVER) kind = PyExc_OSError;
    PyErr_Format(kind, "%s", error.what());
  }
}

Package open_layers(const std::vector<std::filesystem::path>& paths) {
  return Package::layered({paths.begin(), paths.end()});
}

std::vector<std::string> targets_of(const Package& package) {
  std::vector<std::string> targets;
  while (const char* target = pyhip_aot_package_target(package.handle(), targets.size()))
    targets.emplace_back(target);
  return targets;
}

Device open_device(const Package& package, const std::string& name, int32_t max_cus) {
  DeviceOptions options;
  options.max_cus = max_cus;
  return Device(package, name, options);
}

Problem problem_of(const Op& op, const nb::dict& fields) {
  Problem problem = op.problem();
  for (const auto [name, value] : fields) {
    detail::call(pyhip_aot_problem_set_text, op.handle(), &problem, nb::str(name).c_str(),
                 nb::str(value).c_str());
  }
  return problem;
}

nb::tuple first(int count, const int64_t* values) {
  return nb::tuple(nb::cast(std::vector<int64_t>(values, values + count)));
}

nb::list fields_of(const Op& op) {
  nb::list fields;
  for (const pyhip_aot_field_info& field : op.fields()) {
    nb::list choices;
    for (pyhip_aot_choice_info choice;
         pyhip_aot_describe_choice(op.handle(), fields.size(), choices.size(), &choice) != 0;)
      choices.append(nb::str(choice.text));
    fields.append(nb::make_tuple(field.name, static_cast<int>(field.kind), field.default_text,
                                 nb::tuple(choices)));
  }
  return fields;
}

nb::list tensors_of(const Op& op) {
  nb::list tensors;
  for (const pyhip_aot_tensor_info& tensor : op.tensors()) {
    nb::list axes;
    for (int axis = 0; axis < tensor.rank; ++axis)
      axes.append(nb::make_tuple(pyhip_aot_extent_text(op.handle(), tensors.size(), axis),
                                 tensor.stride_fields[axis]));
    tensors.append(nb::make_tuple(
        tensor.name, pyhip_aot_tensor_summary(op.handle(), tensors.size()), tensor.dtype_text,
        static_cast<int>(tensor.access), tensor.optional != 0, tensor.conditional != 0, axes));
  }
  return tensors;
}

nb::list layouts_of(const Op& op, const nb::dict& fields) {
  const std::vector<pyhip_aot_tensor_info> tensors = op.tensors();
  nb::list layouts;
  for (const pyhip_aot_layout& layout : op.layouts(problem_of(op, fields))) {
    const int rank = tensors[layouts.size()].rank;
    layouts.append(nb::make_tuple(layout.dtype, layout.present != 0, first(rank, layout.shape),
                                  first(rank, layout.strides)));
  }
  return layouts;
}

// NOLINTBEGIN(performance-no-int-to-ptr)
void launch(const Selection& selection, const std::vector<uintptr_t>& addresses,
            uintptr_t workspace, uintptr_t stream) {
  selection.launch(reinterpret_cast<const void* const*>(addresses.data()), addresses.size(),
                   {reinterpret_cast<void*>(workspace), selection.workspace_bytes},
                   reinterpret_cast<void*>(stream));
}
// NOLINTEND(performance-no-int-to-ptr)

template <class... Access>
nb::tuple describe_array(const nb::ndarray<Access...>& array) {
  const int rank = static_cast<int>(array.ndim());
  return nb::make_tuple(reinterpret_cast<uintptr_t>(array.data()),
                        nb::make_tuple(array.dtype().code, array.dtype().bits),
                        first(rank, array.shape_ptr()), first(rank, array.stride_ptr()),
                        nb::make_tuple(array.device_type(), array.device_id()));
}

}  // namespace

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // PyTorch keeps its registered ops, and so ours, to the very end
  nb::register_exception_translator(translate);
  module.attr("version") = pyhip_aot_version();
  module.def("open_layers", open_layers).def("open_device", open_device);
  module.def("describe_array", describe_array<nb::ro>, nb::arg().noconvert());
  module.def("describe_writable_array", describe_array<>, nb::arg().noconvert());

  nb::class_<Package>(module, "Package").def_prop_ro("targets", targets_of);
  nb::class_<Device>(module, "Device")
      .def_prop_ro("target", &Device::target)
      .def("op_names", &Device::op_names)
      .def("op", [](const Device& device, const std::string& name) { return device.op(name); });
  nb::class_<Op>(module, "Op")
      .def("summary", [](const Op& op) { return pyhip_aot_op_summary(op.handle()); })
      .def("fields", fields_of)
      .def("tensors", tensors_of)
      .def("layouts", layouts_of)
      .def(
          "select",
          [](const Op& op, const nb::dict& fields) { return op.select(problem_of(op, fields)); },
          nb::keep_alive<0, 1>());
  nb::class_<Selection>(module, "Selection")
      .def_prop_ro("config", [](const Selection& selection) { return selection.config; })
      .def_prop_ro("match",
                   [](const Selection& selection) { return static_cast<int>(selection.match); })
      .def_prop_ro("workspace_bytes",
                   [](const Selection& selection) { return selection.workspace_bytes; })
      .def("launch", launch, nb::call_guard<nb::gil_scoped_release>());
  python::define_launches(module);
}
