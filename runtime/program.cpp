#include "runtime/program.h"

#include <cstring>

#include "runtime/package/package.h"

namespace pyhip_aot::runtime {

// NOLINTNEXTLINE(*-member-init): clearing every register would cost more than running the program.
Evaluation::Evaluation(const format::Program& program, std::span<const int64_t> fields, int64_t cus,
                       const flatbuffers::Vector<int64_t>& constants)
    : instructions_(reinterpret_cast<const format::Instruction*>(program.instructions()->Data()),
                    program.instructions()->size()),
      first_result_(fields.size() + 1 + constants.size()) {
  std::ranges::copy(fields, registers_.begin());
  registers_[fields.size()] = cus;
  std::memcpy(&registers_[fields.size() + 1], constants.Data(), constants.size() * sizeof(int64_t));
}

void Evaluation::run_to(uint32_t instructions) {
  int64_t* result = &registers_[first_result_ + done_];
  for (const format::Instruction& i : instructions_.subspan(done_, instructions - done_)) {
    *result++ = apply(i.opcode(), registers_[i.a()], registers_[i.b()], registers_[i.c()]);
  }
  done_ = instructions;
}

const format::Check* Evaluation::first_broken(const CheckList& checks) const {
  for (const format::Check* check : checks) {
    if (!holds(registers_[check->value()])) return check;
  }
  return nullptr;
}

std::string Evaluation::message(const format::Check& check, const format::Signature& signature) {
  run_all();  // what only a message shows comes last
  std::string text;
  std::string_view rest = view(check.message());
  for (const uint16_t operand : *check.operands()) {
    const size_t hole = rest.find("{}");
    if (hole == std::string_view::npos) break;
    text.append(rest.substr(0, hole)).append(spell(registers_[operand], signature));
    rest.remove_prefix(hole + 2);
  }
  return text.append(rest);
}

std::string spell(int64_t value, const format::Signature& signature) {
  if (value == kUndefined) return "undefined";
  for (const flatbuffers::String* name : *signature.symbols()) {
    if (symbol(view(name)) == value) return name->str();
  }
  return std::to_string(value);
}

}  // namespace pyhip_aot::runtime
