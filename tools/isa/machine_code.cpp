#include "tools/isa/machine_code.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "tools/package/code_object.h"
#include "tools/support/process.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {

std::vector<size_t> MachineCode::successors(size_t at) const {
  std::vector<size_t> next;
  if (instructions[at].falls_through && at + 1 < instructions.size()) next.push_back(at + 1);
  if (const std::optional<int64_t> address = instructions[at].destination) {
    const auto found = std::ranges::lower_bound(instructions, *address, {}, &Instruction::address);
    if (found != instructions.end()) next.push_back(found - instructions.begin());
  }
  return next;
}

Disassembler::Disassembler() {
  for (const char* name : {"llvm-objdump-23", "llvm-objdump-22", "llvm-objdump-21",
                           "llvm-objdump-20", "/opt/rocm/llvm/bin/llvm-objdump", "llvm-objdump"}) {
    program_ = find_program(name).value_or("");
    if (!program_.empty()) return;
  }
  refuse("llvm-objdump was not found; on Debian, install llvm-22");
}

MachineCode Disassembler::read(std::string_view elf, const std::string& symbol,
                               const Target& target) const {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  if (!file || std::fwrite(elf.data(), 1, elf.size(), file.get()) != elf.size() ||
      std::fflush(file.get()) != 0)
    refuse("a temporary file could not be written");
  const Captured listing = capture({program_, "-d", "--mcpu=" + target.architecture,
                                    sprint("/proc/{}/fd/{}", getpid(), fileno(file.get()))});
  if (!listing.succeeded) refuse("{} failed: {}", shown(program_), listing.output);

  // Assembly has labels of its own, so a kernel ends only where another starts.
  const std::vector<std::string> kernels = kernel_symbols(elf);
  MachineCode code;
  bool is_inside = false;
  for (const std::string& line : split(listing.output, "\n")) {
    if (line.ends_with(">:")) {
      const std::string label = split(line, "<>").at(1);
      is_inside = contains(kernels, label) ? label == symbol : is_inside;
    } else if (const size_t remark = line.find("// "); is_inside && remark != std::string::npos) {
      const std::vector<std::string> numbers = split(line.substr(remark + 3), ": ");
      code.instructions.push_back(parse_instruction(
          std::stoll(numbers.at(0), nullptr, 16), std::stoul(numbers.at(1), nullptr, 16),
          trim(std::string_view(line).substr(0, remark)), target));
    }
  }
  if (code.instructions.empty()) refuse("{} found no code for {}", shown(program_), symbol);
  return code;
}

}  // namespace pyhip_aot::tools
