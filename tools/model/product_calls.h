// The calls that multiply by a matrix of weights, however it is quantised.
#pragma once

#include "tools/model/call_list.h"

namespace pyhip_aot::tools {

// Rows that one of the modules of a joined product gives this rank, and all ranks.
struct ModuleRows {
  Module module;
  int64_t own;
  int64_t whole;
};

// Some of the columns of an activation.
struct Columns {
  std::string name;
  int64_t first = 0;
  int64_t stride = 0;  // 0 if they are all of it

  Operand at(int64_t column = 0) const { return activation(name, first + column); }
};

struct ProductUse {
  std::string name = {};  // of the weights
  std::string input = {};
  Columns output = {};
  bool has_bias = false;
  bool is_f32 = false;  // where a choice hangs on the result
  std::string activation = {};
};

// One product where the modules are quantised alike, and otherwise one each.
void add_joined(CallList& list, const std::vector<ModuleRows>& parts, int64_t k,
                const ProductUse& use);

// A product whose k is this rank's share of `whole_k`.
void add_reducing(CallList& list, const Module& module, int64_t n, int64_t k, int64_t whole_k,
                  const ProductUse& use);

// Its fields alone.
Call product_call(const Module& module, const std::string& dtype, int64_t m, int64_t n, int64_t k,
                  bool has_bias);

// A module that is named twice in a row is stored joined, and gives one part.
std::vector<Matrix::Part> stored_parts(const CallList& list, const std::vector<ModuleRows>& parts);

// `generate` scales each token on its own, or not at all, which is never less exact.
Scheme scheme_in_step(const CallList& list, Scheme scheme);

// How many of a product's columns share a scale, and so must stay on one rank.
int64_t scale_block(const Scheme& scheme);

// Of INT4 weights with `k` columns, as pyhip_aot_convert_int4 leaves them.
int64_t own_group(const Scheme& scheme, int64_t k);

// Why no op takes these weights with activations of `dtype`, or nothing.
std::string obstacle_to(const Scheme& scheme, const std::string& dtype);

}  // namespace pyhip_aot::tools
