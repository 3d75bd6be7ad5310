// An op's shared object, loaded from memory.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "simulator/runner.h"

namespace pyhip_aot::simulator {

class Module {
 public:
  explicit Module(std::span<const std::byte> code);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Throws Error if the kernel is missing, or was built for another target or simulator.
  Kernel find(const char* symbol, const Architecture& architecture) const;

 private:
  int file_ = -1;
  void* library_ = nullptr;
};

}  // namespace pyhip_aot::simulator
