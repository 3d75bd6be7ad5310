#include "tools/import/aiter_names.h"

namespace pyhip_aot::tools {

AiterName::AiterName(std::string_view name) {
  const auto has = [&](std::string_view word) { return name.find(word) != name.npos; };
  if (has("mxscale") || has("nvfp4")) {
    family = Family::kOtherScales;
  } else if (has("a4w4") || has("f4gemm")) {
    family = Family::kMxfp4;
  } else if (has("a8w8") || has("fp8gemm")) {
    family = has("blockscale") || has("_bs_") ? Family::kFp8Block : Family::kFp8Row;
  }
  if (has("bpreshuf")) {
    is_shuffled = !has("nobpreshuf");
  } else if (has("a8w8") && !has("cktile")) {
    is_shuffled = false;
  }
}

void AiterName::fall_back_on(const AiterName& other) {
  if (!family) family = other.family;
  if (!is_shuffled) is_shuffled = other.is_shuffled;
}

std::string_view AiterName::op() const {
  if (!family) return "";
  return family == Family::kMxfp4 ? "gemm_mxfp4" : "gemm_fp8";
}

void AiterName::apply_to(Wanted& wanted) const {
  wanted.op = op();
  const bool is_fp4 = family == Family::kMxfp4;
  if (is_shuffled.value_or(is_fp4)) wanted.fields.try_emplace("b_layout", "shuffled");
  if (family == Family::kOtherScales) {
    wanted.obstacle = "no op takes the scales of AITER's mxscale and nvfp4 kernels";
  } else if (is_fp4) {
    wanted.fields.insert({{"a_format", "mxfp4"}, {"scale_layout", "shuffled"}});
  } else {
    wanted.fields["scaling"] = family == Family::kFp8Block ? "block" : "row";
    if (family == Family::kFp8Block && is_shuffled == true) wanted.fields["a_scale_layout"] = "km";
  }
}

}  // namespace pyhip_aot::tools
