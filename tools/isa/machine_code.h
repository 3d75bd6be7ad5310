// A kernel's instructions, by LLVM's disassembler.
#pragma once

#include "tools/isa/instruction.h"

namespace pyhip_aot::tools {

struct MachineCode {
  std::vector<Instruction> instructions;  // by address

  // Those that may run after instruction `at`: the next one first, then any that it branches to.
  std::vector<size_t> successors(size_t at) const;
};

class Disassembler {
 public:
  Disassembler();  // refuses if llvm-objdump is not installed

  // `elf` is a bare code object.
  MachineCode read(std::string_view elf, const std::string& symbol, const Target& target) const;

 private:
  fs::path program_;
};

}  // namespace pyhip_aot::tools
