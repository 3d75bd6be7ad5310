// What an op's signature says of its fields and tensors, in the terms of the C ABI.
#pragma once

#include "runtime/problem.h"

namespace pyhip_aot::runtime {

pyhip_aot_field_info describe_field(const format::Field& field);
pyhip_aot_tensor_info describe_tensor(const ProblemType& type, const format::Tensor& tensor);
void describe_layouts(const ProblemType& type, const Problem& problem,
                      std::span<pyhip_aot_layout> layouts);

// The first field, tensor or rule that two builds of an op declare differently; empty if none.
std::string interface_difference(const format::Signature& a, const format::Signature& b);

}  // namespace pyhip_aot::runtime
