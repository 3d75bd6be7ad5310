// The shared object of an op's templates or of one plain source, loaded from memory.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "simulator/architecture.h"
#include "templates/prelude/sim/source/abi.h"

namespace pyhip_aot::simulator {

// It has the entry of a template or that of a plain source.
struct Kernel {
  sim_abi::KernelEntry* entry;
  sim_abi::SourceEntry* source_entry;
  sim_abi::KernelInfo info;
};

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
