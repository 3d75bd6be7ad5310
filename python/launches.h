// Eager calls on PyTorch's tensors. What a repeated call does is all here, since Python would take
// longer over it than the launch takes.
#pragma once

#include <nanobind/nanobind.h>

namespace pyhip_aot::python {

// Adds the classes TensorLibrary and Launch.
void define_launches(nanobind::module_& module);

}  // namespace pyhip_aot::python
