#include "inference/checkpoint_weights.h"

#include <algorithm>
#include <cstring>

#include "inference/stored_module.h"
#include "pyhip_aot/weights.h"
#include "tools/support/text.h"

namespace pyhip_aot::inference {

using namespace tools;

namespace {

void append_stored(const StoredTensor& tensor, const std::string& operand, WeightWriter& out) {
  const std::string& dtype = out.dtype(operand);
  const int64_t size = element_bytes(dtype);
  out.append(operand, tensor.count() * size, [&](int64_t first, std::span<std::byte> into) {
    if (dtype == tensor.dtype) return tensor.read(first, into);
    Bytes stored(into.size() / size * element_bytes(tensor.dtype));
    tensor.read(first / size * element_bytes(tensor.dtype), stored);
    try {
      std::ranges::copy(encoded(decoded(stored, tensor.dtype), dtype), into.begin());
    } catch (const Error& error) {
      refuse("{}: {}", tensor.name, error.what());
    }
  });
}

void append_codes(StoredModule& module, WeightWriter& out) {
  if (module.in_file == nullptr) return out.append("", module.converted);
  if (is_real(module.dtype) || module.dtype == out.dtype(""))
    return append_stored(*module.in_file, "", out);
  if (module.dtype != "e4m3fn")
    refuse("{} is {}, and this GPU takes {}", module.in_file->name, module.dtype, out.dtype(""));
  Bytes codes = module.codes();
  detail::call(pyhip_aot_fp8_to_fnuz, reinterpret_cast<uint8_t*>(codes.data()), codes.size(),
               module.scales.data(), module.scales.size());
  out.append("", codes);
}

Bytes share_of(const StoredTensor& tensor, int64_t share, int64_t shares) {
  Bytes bytes(tensor.bytes / shares);
  tensor.read(share * std::ssize(bytes), bytes);
  return bytes;
}

template <class T>
std::vector<T> transposed(std::span<const T> matrix, int64_t rows, int64_t columns) {
  constexpr int64_t kBand = 16;
  std::vector<T> result(rows * columns);
  for (int64_t band = 0; band < rows; band += kBand) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = band; row < std::min(rows, band + kBand); ++row)
        result[(column * rows) + row] = matrix[(row * columns) + column];
    }
  }
  return result;
}

// Rows 0, `turns`, 2 * `turns` and so on, then rows 1, `turns` + 1 and so on.
Bytes dealt_out(const Bytes& matrix, int64_t rows, int64_t turns) {
  const int64_t row_bytes = std::ssize(matrix) / rows;
  Bytes result(matrix.size());
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(&result[((row % turns * rows / turns) + (row / turns)) * row_bytes],
                &matrix[row * row_bytes], row_bytes);
  }
  return result;
}

// Scales of activations and of the cache are found as the model runs, or not needed.
bool changes_nothing(const StoredTensor& tensor) {
  for (const char* end :
       {".inv_freq", ".input_scale", ".input_global_scale", ".output_scale", ".k_scale", ".v_scale",
        ".kv_scale", ".q_scale", ".weight_shape", ".input_scale_ub", ".input_zero_point"}) {
    if (tensor.name.ends_with(end)) return true;
  }
  // GPTQ's files give every module a bias.
  if (!tensor.name.ends_with(".bias") && !tensor.name.ends_with("_zero_point")) return false;
  return std::ranges::all_of(tensor.read(), [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace

void CheckpointWeights::settle_tie(Model& model) const {
  if (!model.head || model.head->module.name != model.embedding) return;
  if (!checkpoint_.has(sprint("{}.weight", kHeadModule))) return;
  model.head->module.name = kHeadModule;
  if (!checkpoint_.has(model.embedding + ".weight")) model.embedding = kHeadModule;
}

bool CheckpointWeights::agrees_where_joined(const std::vector<Call>& calls) const {
  for (const Call& call : calls) {
    for (const Weight& weight : call.weights) {
      const auto* matrix = std::get_if<Matrix>(&weight.source);
      if (matrix == nullptr || matrix->parts.size() == 1) continue;
      const Bytes first = terms_of_whole_module(checkpoint_, matrix->parts[0].module);
      for (const Matrix::Part& part : matrix->parts) {
        if (terms_of_whole_module(checkpoint_, part.module) != first) return false;
      }
    }
  }
  return true;
}

void CheckpointWeights::require_all_used(const Model& model) const {
  const std::string layers = model.layers_module + ".";
  for (const auto& [name, tensor] : checkpoint_.tensors()) {
    if (tensor.is_used) continue;
    // Layers past the last predict further tokens, for speculation.
    const bool is_ours =
        name.starts_with(layers)
            ? parse_integer(split(name.substr(layers.size()) + ".-", ".")[0]).value_or(0) <
                  std::ssize(model.layers)
            : name.starts_with(kHeadModule) || name.starts_with(model.embedding) ||
                  name.starts_with(model.final_norm.value_or(kHeadModule));
    if (is_ours && !changes_nothing(tensor))
      refuse("the checkpoint has {}, which a {} model as config.json describes it does not",
             tensor.name, model.family);
  }
}

void CheckpointWeights::write(const Matrix& matrix, WeightWriter& out) const {
  for (const Matrix::Part& part : matrix.parts) {
    StoredModule module = read_module(checkpoint_, matrix, part);
    append_codes(module, out);
    if (!module.scales.empty()) out.append_reals("_scale", module.scales);
    out.append("_scale", module.scale_codes);
    out.append("_zero", module.zeros);
    if (out.room("_order") > 0) out.append("_order", std::as_bytes(std::span(module.order)));
    // moe has one of these for each part, and a product one for all.
    if (out.room("_alpha") > 0) out.append_reals("_alpha", {&module.alpha, 1});
    if (matrix.has_bias)
      append_stored(checkpoint_.take_reals(part.module + ".bias", {part.rows}), "_bias", out);
  }
}

void CheckpointWeights::write(const ExpertMatrices& all, int64_t expert, WeightWriter& out) const {
  if (!all.interleaved.empty() &&
      (checkpoint_.has(all.interleaved + "_blocks") || all.first.scheme == Scheme()))
    return write_interleaved(all, expert, out);
  Matrix matrix = all.first;
  for (Matrix::Part& part : matrix.parts)
    part.module.replace(part.module.rfind(".0.") + 1, 1, std::to_string(expert));
  if (expert == all.count) matrix.parts = all.shared;
  write(matrix, out);
}

// gpt-oss. Its unquantised experts are stored transposed too.
void CheckpointWeights::write_interleaved(const ExpertMatrices& all, int64_t expert,
                                          WeightWriter& out) const {
  const Matrix& matrix = all.first;
  const int64_t turns = std::ssize(matrix.parts);
  const int64_t n = turns * matrix.parts[0].rows;
  const auto own = [&](const StoredTensor& tensor) { return share_of(tensor, expert, all.count); };
  const auto own_reals = [&](const char* suffix, const Shape& shape) {
    const StoredTensor& tensor = checkpoint_.take_reals(all.interleaved + suffix, shape);
    return decoded(own(tensor), tensor.dtype);
  };
  const auto append = [&](const char* operand, const Bytes& rows) {
    out.append(operand, dealt_out(rows, n, turns));
  };
  if (matrix.scheme.weights == Scheme::Weights::kMxfp4) {
    append("", own(checkpoint_.take({all.interleaved + "_blocks"},
                                    {{all.count, n, matrix.k / 32, 16}}, {"u8"})));
    append("_scale", own(checkpoint_.take({all.interleaved + "_scales"},
                                          {{all.count, n, matrix.k / 32}}, {"u8"})));
  } else if (matrix.scheme == Scheme()) {
    append("", encoded(transposed<float>(own_reals("", {all.count, matrix.k, n}), matrix.k, n),
                       out.dtype("")));
  } else {
    refuse("{}_blocks is MXFP4, where config.json asks for another format", all.interleaved);
  }
  if (matrix.has_bias)
    append("_bias", encoded(own_reals("_bias", {all.count, n}), out.dtype("_bias")));
}

void CheckpointWeights::write(const HeadRows& rows, WeightWriter& out) const {
  const Matrix::Part& part = rows.whole.parts[0];
  const int64_t k = rows.whole.k;
  const std::vector<float> values =
      unquantised(read_module(checkpoint_, rows.whole, part), rows.whole, part.rows);
  for (int64_t head = 0; head < rows.heads; ++head) {
    const auto own = std::span(values).subspan(((head * part.rows / rows.heads) + rows.first) * k,
                                               rows.count * k);
    if (rows.is_transposed) {
      out.append_reals("", transposed(own, rows.count, k));
    } else {
      out.append_reals("", own);
    }
  }
}

void CheckpointWeights::write(const Vector& vector, WeightWriter& out) const {
  const int64_t count = out.room("") / element_bytes(out.dtype(""));
  append_stored(checkpoint_.take_reals(vector.tensor, {count}), "", out);
}

}  // namespace pyhip_aot::inference
