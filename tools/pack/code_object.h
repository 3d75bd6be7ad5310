// What a compiled code object says about itself.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pyhip_aot::tools {

struct KernelFacts {
  std::string target;
  int64_t argument_bytes = 0;  // those that the kernel declares, without HIP's hidden ones
  int64_t threads = 0;
  int64_t static_shared_bytes = 0;
  int64_t registers = 0;
  int64_t spills = 0;
  int64_t scratch_bytes = 0;
  uint64_t digest = 0;  // of its instructions
};

// `code` is an offload bundle, a bare AMD code object, a cubin or a simulator library. Refuses one
// that has no kernel `symbol`.
KernelFacts inspect_kernel(std::string_view code, const std::string& symbol);

// ".hsaco", ".cubin" or ".so".
std::string_view extension_for(std::string_view code);

}  // namespace pyhip_aot::tools
