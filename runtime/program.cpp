#include "runtime/program.h"

#include <cstring>

#include "runtime/package/package.h"

namespace pyhip_aot::runtime {

// NOLINTNEXTLINE(*-member-init): clearing every register would cost more than running the program.
Evaluation::Evaluation(const Code& code, std::span<const int64_t> fields, int64_t cus,
                       int64_t round)
    : instructions_(code.instructions),
      first_result_(fields.size() + 1 + (code.constant_bytes.size() / sizeof(int64_t))) {
  std::ranges::copy(fields, registers_.begin());
  registers_[fields.size()] = cus;
  std::memcpy(&registers_[fields.size() + 1], code.constant_bytes.data(),
              code.constant_bytes.size());
  if (code.has_rounds) registers_[fields.size() + 1] = round;
}

void Evaluation::run_to(uint32_t instructions) {
  using enum format::Opcode;
  int64_t* result = &registers_[first_result_ + done_];
  for (const format::Instruction& i : instructions_.subspan(done_, instructions - done_)) {
    // With the opcode a constant in each case, only the operands that it needs are loaded.
    const auto run = [&](format::Opcode opcode) __attribute__((always_inline)) {
      *result++ = apply(opcode, registers_[i.a()], registers_[i.b()], registers_[i.c()]);
    };
    // clang-format off
    switch (i.opcode()) {
      case Add: run(Add); break;
      case Subtract: run(Subtract); break;
      case Multiply: run(Multiply); break;
      case Divide: run(Divide); break;
      case Remainder: run(Remainder); break;
      case CeilDivide: run(CeilDivide); break;
      case Min: run(Min); break;
      case Max: run(Max); break;
      case Less: run(Less); break;
      case LessEqual: run(LessEqual); break;
      case Equal: run(Equal); break;
      case NotEqual: run(NotEqual); break;
      case And: run(And); break;
      case Or: run(Or); break;
      case Choose: run(Choose); break;
      case OrElse: run(OrElse); break;
      case Bytes: run(Bytes); break;
      case Between: run(Between); break;
      case Divides: run(Divides); break;
      default: __builtin_unreachable();  // the index was checked
    }
    // clang-format on
  }
  done_ = instructions;
}

std::string Evaluation::first_fault(const CheckList& checks, const format::Signature& signature) {
  for (const format::Check* check : checks) {
    if (holds(reach(check->value()))) continue;
    std::string text;
    std::string_view rest = view(check->message());
    for (const uint16_t operand : *check->operands()) {
      const size_t hole = rest.find("{}");
      if (hole == std::string_view::npos) break;
      text.append(rest.substr(0, hole)).append(spell(reach(operand), signature));
      rest.remove_prefix(hole + 2);
    }
    return text.append(rest);
  }
  return "it breaks a requirement";
}

std::string spell(int64_t value, const format::Signature& signature) {
  if (value == kUndefined) return "undefined";
  for (const flatbuffers::String* name : *signature.symbols()) {
    if (symbol(view(name)) == value) return name->str();
  }
  return std::to_string(value);
}

}  // namespace pyhip_aot::runtime
