// One module's weights, from any checkpoint layout that we read, in the layout of the ops.
#pragma once

#include <optional>

#include "inference/checkpoint.h"
#include "tools/model/operands.h"

namespace pyhip_aot::inference {

struct StoredModule {
  // Codes [n, k], or two to a byte. Those that need no conversion are left in their file.
  const StoredTensor* in_file = nullptr;
  Bytes converted = {};
  std::string dtype = {};

  // One for each block of codes. FP4's are kept as their bytes too.
  std::vector<float> scales = {};
  Bytes scale_codes = {};
  int64_t block_rows = 1;
  int64_t block_columns = 1;

  Bytes zeros = {};                 // of INT4
  std::vector<int32_t> order = {};  // of desc_act: the input's column for each of the codes'
  float alpha = 1;                  // of NVFP4

  Bytes codes() const { return in_file != nullptr ? in_file->read() : converted; }
};

// `matrix` gives the scheme and k.
StoredModule read_module(const Checkpoint& checkpoint, const tools::Matrix& matrix,
                         const tools::Matrix::Part& part);

// [n, k], with the columns in the input's order.
std::vector<float> unquantised(const StoredModule& module, const tools::Matrix& matrix, int64_t n);

// The tensors of a module that must be equal in all that are joined with it.
Bytes terms_of_whole_module(const Checkpoint& checkpoint, const std::string& module);

}  // namespace pyhip_aot::inference
