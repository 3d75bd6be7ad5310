// An instruction of AMD's CDNA or RDNA, as far as its timing and its hazards go.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/manifest/target.h"

namespace pyhip_aot::tools {

enum class Pipe : uint8_t {
  kMatrix,
  kVector,
  kLds,
  kMemory,
  kScalar,
  kScalarMemory,
  kBranch,
  kWait,
  kBarrier,
  kIdle
};

// A wave issues at most one instruction in this many cycles. AMD's manuals call it a wait state.
inline int slot_of(const Target& target) { return target.family == "cdna" ? 4 : 1; }

// Vector registers come first, then the accumulating ones, then the scalar ones.
struct Registers {
  int first = 0;
  int count = 0;

  bool operator==(const Registers&) const = default;
};
inline constexpr int kFirstAccumulating = 256;
inline constexpr int kFirstScalar = 512;
std::string register_name(int number);

struct Instruction {
  int64_t address = 0;
  std::string text;
  Pipe pipe = Pipe::kScalar;
  int cycles = 0;  // for which it holds the vector or the matrix pipe, or idles
  int bytes = 0;   // that a wave moves
  int64_t flops = 0;
  std::vector<Registers> operands = {};  // one for each, empty where it is no register
  bool writes_first = false;             // operand
  bool goes_to_lds = false;              // a load from memory
  bool excludes_matrix = false;          // a vector one that cannot run beside the matrix pipe
  bool is_counted = true;                // by its pipe's counter; RDNA counts stores apart
  std::optional<int> memory_count = {};  // that a wait leaves outstanding
  std::optional<int> lds_count = {};
  std::optional<int> scalar_count = {};
  std::optional<int> priority = {};
  std::optional<int64_t> destination = {};  // of a branch
  bool falls_through = true;
};

// From LLVM's spelling, and the first word of the encoding.
Instruction parse_instruction(int64_t address, uint32_t word, std::string_view text,
                              const Target& target);

}  // namespace pyhip_aot::tools
