// Drafts an op from kernels that other compilers made. What no metadata says, such as a grid or a
// tensor's shape, is written TODO, which no build accepts.
#pragma once

#include <map>

#include "tools/adopt/foreign_kernel.h"

namespace pyhip_aot::tools {

struct Draft {
  std::string manifest;
  std::map<std::string, std::string> code;  // by file name in the op's folder
};

Draft draft_op(const std::string& op, const std::vector<ForeignKernel>& kernels);

// A name that manifests allow, made from any text; `otherwise` if that has no letter.
std::string plain_name_from(std::string_view text, const std::string& otherwise);

}  // namespace pyhip_aot::tools
