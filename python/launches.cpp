#include "launches.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <string>

#include "pyhip_aot/pyhip_aot.hpp"

namespace pyhip_aot::python {
namespace {

namespace nb = nanobind;
using nb::dlpack::dltensor;

// Version 1 of DLPack's C exchange API, through which we read tensors without linking PyTorch.
struct Exchange {
  uint32_t major;
  uint32_t minor;
  const Exchange* older;
  std::array<void*, 3> owning_conversions;
  int (*describe)(void* tensor, dltensor* out);
  int (*current_stream)(int32_t device_type, int32_t device, void** stream);
};

// The values of a call in their order, with those of a sequence such as out=(a, b) spread out.
template <class Visit>
void for_each_value(const nb::tuple& values, const nb::dict& keywords, Visit visit) {
  for (const nb::handle value : values) visit(value);
  for (const auto [name, value] : keywords) {
    visit(name);
    if (!PyTuple_CheckExact(value.ptr()) && !PyList_CheckExact(value.ptr())) {
      visit(value);
      continue;
    }
    for (const nb::handle part : value) visit(part);
    visit(nb::handle(Py_Ellipsis));
  }
}

class TensorLibrary {
 public:
  explicit TensorLibrary(nb::type_object tensor_type) : tensor_type_(std::move(tensor_type)) {
    const auto capsule = nb::cast<nb::capsule>(tensor_type_.attr("__dlpack_c_exchange_api__"));
    exchange_ = static_cast<const Exchange*>(capsule.data("dlpack_exchange_api"));
    while (exchange_ != nullptr && exchange_->major != 1) exchange_ = exchange_->older;
    if (exchange_ == nullptr) throw nb::import_error("this PyTorch has no DLPack of version 1");
  }

  bool is_tensor(nb::handle value) const {
    return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(tensor_type_.ptr())) !=
           0;
  }

  // Whether it stands for other tensors, or for none, as a traced or a distributed one does.
  bool is_wrapper(nb::handle value) const {
    if (value.type().is(tensor_type_) || !is_tensor(value)) return false;
    return !nb::getattr(value.type(), dispatch_).is(nb::getattr(tensor_type_, dispatch_));
  }

  dltensor describe(nb::handle tensor) const {
    dltensor described;
    if (exchange_->describe(tensor.ptr(), &described) != 0) throw nb::python_error();
    return described;
  }

  void* current_stream(nb::dlpack::device device) const {
    void* stream = nullptr;
    if (exchange_->current_stream(device.device_type, device.device_id, &stream) != 0)
      throw nb::python_error();
    return stream;
  }

  // Equal for calls that differ only in their tensors' contents and, but for alignment, addresses.
  // None if a value is neither a plain tensor in memory, nor a number, a word or None.
  nb::object form_of(const nb::tuple& values, const nb::dict& keywords) const {
    constexpr size_t usual_bytes = 1024;
    std::string form;
    form.reserve(usual_bytes);
    append(form, values.size());
    bool is_plain = true;
    for_each_value(values, keywords, [&](nb::handle value) { is_plain &= add_value(form, value); });
    return is_plain ? nb::object(nb::bytes(form.data(), form.size())) : nb::none();
  }

 private:
  template <class... Parts>
  static void append(std::string& form, const Parts&... parts) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer stands for the object's identity
    (form.append(reinterpret_cast<const char*>(&parts), sizeof(parts)), ...);
  }

  bool add_value(std::string& form, nb::handle value) const {
    if (is_tensor(value)) return !is_wrapper(value) && add_tensor(form, value);
    if (value.is_none() || value.is(Py_Ellipsis) || PyBool_Check(value.ptr())) {
      append(form, 'c', value.ptr());
    } else if (std::string_view word; nb::try_cast(value, word, false)) {
      append(form, 'w', word.size());
      form += word;
    } else if (int64_t integer = 0; nb::try_cast(value, integer, false)) {
      append(form, 'i', integer);
    } else if (double real = 0; nb::try_cast(value, real, false)) {
      append(form, 'f', real);
    } else {
      return false;
    }
    return true;
  }

  bool add_tensor(std::string& form, nb::handle value) const {
    dltensor tensor;
    if (exchange_->describe(value.ptr(), &tensor) != 0) {
      PyErr_Clear();
      return false;
    }
    const uint8_t misalignment =
        (reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset) % 16;
    const bool needs_gradient = nb::getattr(value, requires_grad_).is(Py_True);
    append(form, 't', tensor.device, tensor.dtype, tensor.ndim, misalignment, needs_gradient);
    for (int axis = 0; axis < tensor.ndim; ++axis)
      append(form, tensor.shape[axis], tensor.strides[axis]);
    return true;
  }

  nb::type_object tensor_type_;
  const Exchange* exchange_ = nullptr;
  nb::object dispatch_ = nb::steal(PyUnicode_InternFromString("__torch_dispatch__"));
  nb::object requires_grad_ = nb::steal(PyUnicode_InternFromString("requires_grad"));
};

// For calls of one form. Tensors are numbered as the call brings them, and then the new ones.
struct Launch {
  const TensorLibrary* library;
  std::optional<Selection> selection;  // none on the meta device
  nb::object prepare;  // if not None, sees the call's tensors first and may replace them
  std::vector<nb::callable> allocators;  // of the new outputs, and last of any workspace
  std::vector<int> order;                // for each tensor of the manifest, or -1
  std::vector<int> returned;
  nb::list listeners;
  nb::str line;  // what they are told

  nb::object run(const nb::tuple& values, const nb::dict& keywords) const {
    nb::list tensors;
    for_each_value(values, keywords, [&](nb::handle value) {
      if (library->is_tensor(value)) tensors.append(value);
    });
    if (!prepare.is_none()) prepare(tensors);
    for (const nb::callable& allocate : allocators) tensors.append(allocate());
    if (selection) start(*selection, tensors);
    for (const nb::handle listener : listeners) listener(line);
    if (returned.size() == 1) return tensors[returned[0]];
    nb::list results;
    for (const int number : returned) results.append(tensors[number]);
    return returned.empty() ? nb::none() : nb::object(nb::tuple(results));
  }

  void start(const Selection& selected, const nb::list& tensors) const {
    nb::dlpack::device device;
    const auto address_of = [&](size_t number) {
      const dltensor tensor = library->describe(tensors[number]);
      device = tensor.device;
      return static_cast<char*>(tensor.data) + tensor.byte_offset;
    };
    std::vector<const void*> addresses(order.size());
    std::ranges::transform(order, addresses.begin(),
                           [&](int number) { return number < 0 ? nullptr : address_of(number); });
    const uint64_t bytes = selected.workspace_bytes;
    const Workspace workspace = {bytes > 0 ? address_of(tensors.size() - 1) : nullptr, bytes};
    void* stream = library->current_stream(device);
    const nb::gil_scoped_release unlocked;
    selected.launch(addresses.data(), addresses.size(), workspace, stream);
  }
};

}  // namespace

void define_launches(nb::module_& module) {
  nb::class_<TensorLibrary>(module, "TensorLibrary")
      .def(nb::init<nb::type_object>())
      .def("is_wrapper", &TensorLibrary::is_wrapper)
      .def("form_of", &TensorLibrary::form_of);
  nb::class_<Launch>(module, "Launch")
      .def(nb::init<const TensorLibrary*, std::optional<Selection>, nb::object,
                    std::vector<nb::callable>, std::vector<int>, std::vector<int>, nb::list,
                    nb::str>(),
           nb::arg("library"), nb::arg("selection").none(), nb::arg("prepare").none(),
           nb::arg("allocators"), nb::arg("order"), nb::arg("returned"), nb::arg("listeners"),
           nb::arg("line"), nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("run", &Launch::run);
}

}  // namespace pyhip_aot::python
