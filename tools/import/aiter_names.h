// What the name of one of AITER's GEMM kernels or tables says of the problem.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/import/wanted.h"

namespace pyhip_aot::tools {

struct AiterName {
  enum class Family : uint8_t { kFp8Row, kFp8Block, kMxfp4, kOtherScales };

  AiterName() = default;
  explicit AiterName(std::string_view name);  // in lower case

  // Takes from `other` what this name leaves open.
  void fall_back_on(const AiterName& other);

  std::string_view op() const;  // empty if the name gives none
  void apply_to(Wanted& wanted) const;

  std::optional<Family> family;
  std::optional<bool> is_shuffled;  // some kernels have one name for both layouts
};

}  // namespace pyhip_aot::tools
