// What a compiled code object says about itself.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pyhip_aot::tools {

struct KernelParameter {
  std::string name;  // empty if the code object does not say
  int64_t offset;
  int64_t bytes;
  std::optional<bool> is_pointer = {};
  bool is_const = false;
};

struct KernelFacts {
  std::string target;          // an AMD one may name features: "gfx942:xnack-"
  int64_t argument_bytes = 0;  // those that the kernel declares, without HIP's hidden ones
  int64_t threads = 0;         // the most that a block may have; 0 if it does not say
  int64_t static_shared_bytes = 0;
  int64_t dynamic_shared_bytes = 0;  // if a template's cubin says
  int64_t registers = 0;
  int64_t spills = 0;
  int64_t scratch_bytes = 0;
  uint64_t digest = 0;  // of its instructions
  std::vector<KernelParameter> parameters = {};
  std::optional<std::array<uint32_t, 3>> required_block = {};
  int64_t code_object_version = 0;  // AMD's
};

// `code` is an offload bundle, a bare AMD code object, a cubin or a simulator library. Refuses one
// that has no kernel `symbol`.
KernelFacts inspect_kernel(std::string_view code, const std::string& symbol);

// The kernels of a bare AMD code object or a cubin.
std::vector<std::string> kernel_symbols(std::string_view code);

// ".hsaco", ".cubin" or ".so".
std::string_view extension_for(std::string_view code);

}  // namespace pyhip_aot::tools
