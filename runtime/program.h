// Evaluates the expressions of a package. A program is straight-line code over 64-bit registers.
// Overflow and division by zero give kUndefined, which spreads through all that needs it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "format_generated.h"
#include "pyhip_aot/pyhip_aot.h"
#include "runtime/symbols.h"

namespace pyhip_aot::runtime {

inline constexpr int64_t kUndefined = PYHIP_AOT_UNSET;
inline constexpr uint32_t kMaxRegisters = 1024;

using CheckList = flatbuffers::Vector<flatbuffers::Offset<format::Check>>;

constexpr bool holds(int64_t value) { return value != 0 && value != kUndefined; }

[[gnu::always_inline]] inline int64_t apply(format::Opcode opcode, int64_t a, int64_t b,
                                            int64_t c) {
  using enum format::Opcode;
  const bool defined = a != kUndefined && b != kUndefined;
  const auto truth = [defined](bool value) { return defined ? int64_t{value} : kUndefined; };
  int64_t result = 0;
  switch (opcode) {
    case Add:
      return defined && !__builtin_add_overflow(a, b, &result) ? result : kUndefined;
    case Subtract:
      return defined && !__builtin_sub_overflow(a, b, &result) ? result : kUndefined;
    case Multiply:
      return defined && !__builtin_mul_overflow(a, b, &result) ? result : kUndefined;
    case Divide:
      return defined && b != 0 ? a / b : kUndefined;
    case Remainder:
      return defined && b != 0 ? a % b : kUndefined;
    case CeilDivide:
      return defined && b > 0 ? (a / b) + int64_t{a % b > 0} : kUndefined;
    case Min:
      return defined ? std::min(a, b) : kUndefined;
    case Max:
      return defined ? std::max(a, b) : kUndefined;
    case Less:
      return truth(a < b);
    case LessEqual:
      return truth(a <= b);
    case Equal:
      return truth(a == b);
    case NotEqual:
      return truth(a != b);
    case And:
      if (a == 0 || b == 0 || c == 0) return 0;
      return c != kUndefined ? truth(true) : kUndefined;
    case Or:
      return holds(a) || holds(b) ? 1 : truth(false);
    case Choose:
      if (a == kUndefined) return kUndefined;
      return a != 0 ? b : c;
    case OrElse:
      return a != kUndefined ? a : b;
    case Between:
      return c != kUndefined ? truth(b <= a && a <= c) : kUndefined;
    case Divides:
      if (!defined || a == 0) return kUndefined;
      return int64_t{((a & (a - 1)) == 0 ? b & (a - 1) : b % a) == 0};
    case Bytes: {
      const Dtype* dtype = find_dtype(a);
      return dtype != nullptr ? dtype->bytes : kUndefined;
    }
  }
  return kUndefined;
}

// A verified program with the constants to run it on.
struct Code {
  Code(const format::Program& program, const flatbuffers::Vector<int64_t>& constants)
      : instructions(reinterpret_cast<const format::Instruction*>(program.instructions()->Data()),
                     program.instructions()->size()),
        constant_bytes(constants.Data(), constants.size() * sizeof(int64_t)) {}
  Code(const format::Variant& variant, const format::Config& config)
      : Code(*variant.program(), *config.constants()) {
    has_rounds = variant.rounds() != 0;
  }

  std::span<const format::Instruction> instructions;
  std::span<const uint8_t> constant_bytes;
  bool has_rounds = false;
};

// One run of a program, which goes only as far as it is asked to. It lives on the stack.
class Evaluation {
 public:
  Evaluation(const Code& code, std::span<const int64_t> fields, int64_t cus, int64_t round = 0);

  // Runs on until `instructions` of them have run in all.
  void run_to(uint32_t instructions);

  // A register that has been reached, and one that may not have been.
  int64_t operator[](uint16_t reg) const { return registers_[reg]; }
  int64_t reach(uint16_t reg) {
    if (reg >= first_result_ + done_) run_to(reg - first_result_ + 1);
    return registers_[reg];
  }

  // The message of the first check that does not hold.
  std::string first_fault(const CheckList& checks, const format::Signature& signature);

 private:
  std::span<const format::Instruction> instructions_;
  uint32_t first_result_;
  uint32_t done_ = 0;
  std::array<int64_t, kMaxRegisters> registers_;
};

// A symbol's name, or else the number.
std::string spell(int64_t value, const format::Signature& signature);

}  // namespace pyhip_aot::runtime
