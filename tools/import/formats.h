// The readers behind read_shape_file. Each says whether the text is in its format, and if so fills
// `file`.
#pragma once

#include "tools/import/wanted.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {

struct Source {
  const std::string& text;
  std::string name;  // the path, as messages show it
  const Hints& hints;
  ShapeFile& file;
  Faults& faults;

  std::string where(int line) const { return sprint("{}:{}", name, line); }
  // --op, which the file's content has not made unnecessary.
  const std::string& op_or_ask() const;
};

bool read_json_file(Source& source);  // a model's config.json, or vLLM's tuned tiles
bool read_hipblaslt_log(Source& source);
bool read_tunableop_csv(Source& source);
bool read_miss_log(Source& source);
bool read_shape_sheet(Source& source);  // AITER's tables, and any other with a header
bool read_bare_list(Source& source);
// The file's name holds the shape, and the keys of its JSON object the token counts.
void read_vllm_tiles(const std::vector<std::string>& keys, Source& source);

// Our name for the many spellings of a type: "bf16", "fp16", "f32", "fp8", "fp4", or else the
// spelling itself in lower case.
std::string our_dtype(std::string_view foreign);

Fields gemm_shape(int64_t m, int64_t n, int64_t k);

// Picks the op and its type options for a product of two `input` matrices.
void set_gemm_types(Wanted& wanted, const std::string& input, const std::string& output);

// BLAS is column-major, so its A is our b and its B our a. Each is 'n' or 't'.
void set_blas_layouts(Wanted& wanted, char transpose_a, char transpose_b);

}  // namespace pyhip_aot::tools
