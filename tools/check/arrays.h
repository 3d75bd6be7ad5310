// Fits the arrays that a user gives to an op's tensors, and works out the problem from them.
#pragma once

#include <map>

#include "tools/check/npy.h"
#include "tools/check/reference.h"

namespace pyhip_aot::tools {

struct GivenArray : NpyArray {
  std::string file;
};

using GivenArrays = std::map<size_t, GivenArray>;  // by the tensor's position

// Sets the fields that the arrays tell, and that are not set yet. Refuses if a size stays unknown.
void infer_problem(const runtime::ProblemType& type, const GivenArrays& arrays,
                   runtime::Problem& problem);

// Moves the array's data into the tensor, or says why it does not fit.
void take_input(HostTensor& tensor, GivenArray& array);

// Without a first axis that is 1 whatever the given sizes are, such as a batch that no one named.
std::vector<int64_t> shape_to_save(const runtime::ProblemType& type, size_t position,
                                   runtime::Problem problem, std::vector<int64_t> shape);

}  // namespace pyhip_aot::tools
