// What a call's tensors are, and where a checkpoint keeps those that are weights.
#pragma once

#include <variant>

#include "tools/model/model.h"

namespace pyhip_aot::tools {

// Calls that name the same operand share its memory. Its size follows from the calls' fields.
struct Operand {
  enum class Kind : uint8_t {
    kActivation,
    kInput,  // the host writes it before each step
    kCache,
    kWeight
  };

  Kind kind = Kind::kActivation;
  std::string name;
  int64_t offset = 0;  // in elements
};

// The weights of a product: modules stacked by rows. Its operands add these to its name:
// nothing for the codes, and _scale, _zero, _alpha, _order and _bias.
struct Matrix {
  struct Part {
    std::string module;  // such as model.layers.3.self_attn.q_proj
    int64_t rows;
  };

  std::vector<Part> parts;
  int64_t k;
  Scheme scheme;
  bool has_bias = false;
  int64_t group = 0;  // of INT4, as the op takes it
};

// A matrix for each expert. The parts are named as the first expert's are.
struct ExpertMatrices {
  Matrix first;
  int64_t count;
  std::vector<Matrix::Part> shared = {};  // of one more expert, which follows them
  std::string interleaved = {};           // the one tensor that holds them all, if there is one
};

// Some of each head's rows of a matrix, unquantised.
struct HeadRows {
  Matrix whole;
  int64_t heads;
  int64_t first;
  int64_t count;
  bool is_transposed;
};

struct Vector {
  std::string tensor;
  float typical;  // for weights that are made up
};

// Numbers that repeat until the operand is full.
struct Pattern {
  std::vector<float> numbers;
};

struct Weight {
  std::string name;
  std::variant<Matrix, ExpertMatrices, HeadRows, Vector, Rotation, Pattern> source;
};

}  // namespace pyhip_aot::tools
