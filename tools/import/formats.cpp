#include "tools/import/formats.h"

#include <array>

namespace pyhip_aot::tools {

const std::string& Source::op_or_ask() const {
  if (hints.op.empty()) {
    throw UsageError(
        sprint("{} does not say which op its shapes are for; add --op, such as --op gemm", name));
  }
  return hints.op;
}

std::string our_dtype(std::string_view foreign) {
  std::string name = lower(foreign);
  if (name.starts_with("torch.")) name.erase(0, name.find('.') + 1);
  if (name.ends_with("_r")) name.resize(name.size() - 2);
  if (name == "bfloat16") return "bf16";
  if (contains(std::array{"half", "float16", "f16"}, name)) return "fp16";
  if (contains(std::array{"float", "float32", "fp32"}, name)) return "f32";
  if (name.starts_with("float8_e4m3") || name == "f8" || name == "fp8_e4m3" || name == "f8_fnuz")
    return "fp8";
  if (name.starts_with("float4") || name == "f4" || name == "fp4x2") return "fp4";
  return name;
}

Fields gemm_shape(int64_t m, int64_t n, int64_t k) {
  return {{"m", std::to_string(m)}, {"n", std::to_string(n)}, {"k", std::to_string(k)}};
}

void set_gemm_types(Wanted& wanted, const std::string& input, const std::string& output) {
  const bool is_quantised = input == "fp8" || input == "fp4";
  if (is_quantised) {
    wanted.op = input == "fp8" ? "gemm_fp8" : "gemm_mxfp4";
    if (input == "fp4") wanted.fields["a_format"] = "mxfp4";
  } else {
    wanted.op = "gemm";
    wanted.fields["dtype"] = input;
  }
  if (output != (is_quantised ? "bf16" : input)) wanted.fields["out_dtype"] = output;
}

void set_blas_layouts(Wanted& wanted, char transpose_a, char transpose_b) {
  if (transpose_a == 'n') wanted.fields["b_layout"] = "kn";
  if (transpose_b != 'n') wanted.fields["a_layout"] = "km";
}

ShapeFile read_shape_file(const fs::path& path, const Hints& hints) {
  const std::string text = read_text_file(path);
  ShapeFile file = {path, "empty file", {}};
  if (trim(text).empty()) return file;  // such as the log of a server that missed nothing
  Faults faults;
  Source source = {text, shown(path), hints, file, faults};
  for (const auto read : {read_json_file, read_hipblaslt_log, read_tunableop_csv, read_miss_log,
                          read_shape_sheet, read_bare_list}) {
    if (!read(source)) continue;
    faults.throw_if_any();
    return file;
  }
  refuse(
      "{} is in no format that can be imported: a model's config.json, an AITER or TunableOp CSV, "
      "a hipblaslt-bench log, vLLM's JSON, a miss log, or a list under the header M,N,K",
      source.name);
}

}  // namespace pyhip_aot::tools
