#include "inference/stored_module.h"

#include <algorithm>
#include <cmath>

#include "pyhip_aot/pyhip_aot.hpp"
#include "pyhip_aot/weights.h"
#include "tools/support/text.h"

namespace pyhip_aot::inference {

using namespace tools;

namespace {

int64_t blocks_of(int64_t size, int64_t block) { return (size + block - 1) / block; }

class ModuleReader {
 public:
  ModuleReader(const Checkpoint& checkpoint, const Matrix& matrix, const Matrix::Part& part)
      : checkpoint_(checkpoint), matrix_(matrix), prefix_(part.module + "."), n_(part.rows) {}

  StoredModule read() {
    using enum Scheme::Weights;
    const Scheme::Weights weights = matrix_.scheme.weights;
    if (weights == kPlain) {
      leave_in_file(checkpoint_.take_reals(prefix_ + "weight", {n_, k_}));
    } else if (weights == kInt4) {
      read_int4();
    } else if (weights == kMxfp4 || weights == kNvfp4) {
      read_fp4(weights == kNvfp4);
    } else {
      read_bytes(weights == kInt8Row || weights == kInt8Tensor, weights == kFp8Block);
    }
    return std::move(module_);
  }

 private:
  bool has(const char* name) const { return checkpoint_.has(prefix_ + name); }

  const StoredTensor& take(std::vector<std::string> names, const std::vector<Shape>& shapes,
                           const std::vector<std::string>& dtypes = {"bf16", "fp16", "f32"}) const {
    for (std::string& name : names) name.insert(0, prefix_);
    return checkpoint_.take(names, shapes, dtypes);
  }

  void leave_in_file(const StoredTensor& codes) {
    module_.in_file = &codes;
    module_.dtype = codes.dtype;
  }

  // One scale for the whole matrix is repeated for each row.
  void read_bytes(bool is_int8, bool has_blocks) {
    leave_in_file(take({"weight"}, {{n_, k_}}, split(is_int8 ? "i8" : "e4m3fn e4m3fnuz", " ")));
    module_.block_rows = has_blocks ? 128 : 1;
    module_.block_columns = has_blocks ? 128 : k_;
    std::vector<Shape> shapes = {
        {blocks_of(n_, module_.block_rows), blocks_of(k_, module_.block_columns)}};
    if (!has_blocks) shapes.push_back({1});
    module_.scales = take({"weight_scale", "weight_scale_inv"}, shapes).reals();
    if (!has_blocks) module_.scales.resize(n_, float{module_.scales[0]});
  }

  void read_fp4(bool is_nvfp4) {
    leave_in_file(take({"weight_packed", "weight"}, {{n_, k_ / 2}}, {"u8"}));
    module_.block_columns = is_nvfp4 ? 16 : 32;
    const StoredTensor& scales =
        take({"weight_scale"}, {{n_, k_ / module_.block_columns}}, {is_nvfp4 ? "e4m3fn" : "u8"});
    module_.scale_codes = scales.read();
    if (!is_nvfp4) return;
    const float global = take({"weight_scale_2", "weight_global_scale"}, {{1}}).reals()[0];
    module_.alpha = has("weight_scale_2") ? global : 1 / global;
  }

  void read_int4() {
    const Scheme& scheme = matrix_.scheme;
    const bool is_by_rows = scheme.name == "pack-quantized";
    const int64_t groups = scheme.group == 0 ? 1 : blocks_of(k_, scheme.group);
    const auto oriented = [&](int64_t rows, int64_t columns) {
      return is_by_rows ? Shape{rows, columns} : Shape{columns, rows};
    };
    const auto words = [&](const char* name, const Shape& shape, bool is_needed) {
      return is_needed || has(name) ? take({name}, {shape}, {"i32"}).read() : Bytes();
    };
    const auto or_null = [](const Bytes& bytes) {
      return bytes.empty() ? nullptr : reinterpret_cast<const int32_t*>(bytes.data());
    };
    const Bytes codes = words(
        is_by_rows ? "weight_packed" : "qweight",
        scheme.name == "awq" ? oriented(blocks_of(n_, 8), k_) : oriented(n_, blocks_of(k_, 8)),
        true);
    const Bytes zeros = words(is_by_rows ? "weight_zero_point" : "qzeros",
                              oriented(blocks_of(n_, 8), groups), scheme.has_zeros);
    const Bytes g_idx = words(is_by_rows ? "weight_g_idx" : "g_idx", {k_}, scheme.is_reordered);
    const StoredTensor& scales =
        take({is_by_rows ? "weight_scale" : "scales"}, {oriented(n_, groups)});
    const Bytes scale_bytes = scales.read();
    convert({.layout = scheme.name.c_str(),
             .bits = 4,
             .n = n_,
             .k = k_,
             .group = scheme.group == 0 ? -1 : scheme.group,
             .codes = or_null(codes),
             .zeros = or_null(zeros),
             .scales = scale_bytes.data(),
             .scale_dtype = scales.dtype.c_str(),
             .g_idx = or_null(g_idx)});
    const auto is_middle = [](std::byte zero) { return zero == std::byte{8}; };
    if (!scheme.has_zeros && !std::ranges::all_of(module_.zeros, is_middle))
      refuse("{}* has zeros other than 8, where config.json says that it is symmetric", prefix_);
  }

  // The op's groups may be smaller than the checkpoint's, to suit an expert's other matrix.
  void convert(const pyhip_aot_int4_checkpoint& given) {
    pyhip_aot_int4_shape shape = {};
    detail::call(pyhip_aot_converted_int4_shape, &given, &shape);
    if (shape.k != k_ || (shape.group % matrix_.group != 0 && shape.group != k_))
      refuse("{}* has groups of different sizes", prefix_);
    if (shape.is_reordered != 0 && !matrix_.scheme.is_reordered)
      refuse("{}g_idx reorders its columns, where config.json has no desc_act", prefix_);
    const int64_t groups = k_ / shape.group;
    const std::string dtype = std::string_view(given.scale_dtype) == "bf16" ? "bf16" : "fp16";
    Bytes scale_bytes(2 * n_ * groups);
    Bytes zeros(n_ * groups);
    module_.converted.resize(n_ * k_ / 2);
    module_.order.resize(k_);
    detail::call(pyhip_aot_convert_int4, &given, dtype.c_str(),
                 reinterpret_cast<uint8_t*>(module_.converted.data()), scale_bytes.data(),
                 reinterpret_cast<uint8_t*>(zeros.data()), module_.order.data());
    const std::vector<float> scales = decoded(scale_bytes, dtype);
    module_.dtype = "u8";
    module_.block_columns = matrix_.group;
    for (int64_t row = 0; row < n_; ++row) {
      for (int64_t column = 0; column < k_; column += matrix_.group) {
        module_.scales.push_back(scales[(row * groups) + (column / shape.group)]);
        module_.zeros.push_back(zeros[(row * groups) + (column / shape.group)]);
      }
    }
  }

  const Checkpoint& checkpoint_;
  const Matrix& matrix_;
  std::string prefix_;
  int64_t n_;
  int64_t k_ = matrix_.k;
  StoredModule module_;
};

}  // namespace

StoredModule read_module(const Checkpoint& checkpoint, const Matrix& matrix,
                         const Matrix::Part& part) {
  return ModuleReader(checkpoint, matrix, part).read();
}

std::vector<float> unquantised(const StoredModule& module, const Matrix& matrix, int64_t n) {
  using enum Scheme::Weights;
  const Scheme::Weights weights = matrix.scheme.weights;
  std::vector<float> codes = decoded(module.codes(), module.dtype);
  if (weights == kPlain) return codes;
  std::vector<float> scales = module.scales;
  if (scales.empty()) scales = decoded(module.scale_codes, weights == kNvfp4 ? "e4m3fn" : "u8");
  if (weights == kMxfp4) {
    for (float& scale : scales) scale = std::exp2(scale - 127);
  }

  const int64_t k = matrix.k;
  std::vector<float> values(n * k);
  for (int64_t at = 0; at < n * k; ++at) {
    const int64_t row = at / k;
    const int64_t column = at % k;
    const int64_t block = (row / module.block_rows * blocks_of(k, module.block_columns)) +
                          (column / module.block_columns);
    const auto nibble = [&] { return static_cast<int>(codes[at / 2]) >> (at % 2 * 4) & 15; };
    const float code = module.dtype != "u8" ? codes[at]
                       : weights == kInt4
                           ? static_cast<float>(nibble() - static_cast<int>(module.zeros[block]))
                           : e2m1_value(nibble());
    values[(row * k) + (module.order.empty() ? column : module.order[column])] =
        code * scales[block] * module.alpha;
  }
  return values;
}

Bytes terms_of_whole_module(const Checkpoint& checkpoint, const std::string& module) {
  for (const char* name : {".g_idx", ".weight_g_idx", ".weight_scale_2", ".weight_global_scale"}) {
    if (checkpoint.has(module + name)) return checkpoint.tensors().at(module + name).read();
  }
  return {};
}

}  // namespace pyhip_aot::inference
