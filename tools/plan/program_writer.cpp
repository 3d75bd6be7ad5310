#include "tools/plan/program_writer.h"

#include "runtime/program.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {

uint16_t ProgramWriter::operator()(Node node) {
  if (const auto known = registers_.find(node); known != registers_.end()) return known->second;
  const Graph::Definition& definition = graph_[node];
  if (definition.kind == Graph::Kind::kInput) return definition.number;
  size_t reg = inputs_ + constants_.size();
  if (graph_.is_static(node)) {
    constants_.push_back(node);
  } else {
    const uint16_t a = (*this)(definition.a);
    const uint16_t b = (*this)(definition.b);
    const uint16_t c = (*this)(definition.c);
    reg = inputs_ + constant_count_ + instructions_.size();
    instructions_.emplace_back(definition.opcode, a, b, c);
  }
  if (reg >= runtime::kMaxRegisters) {
    refuse("the expressions need more than {} registers; simplify them", runtime::kMaxRegisters);
  }
  return registers_[node] = reg;
}

std::vector<uint16_t> ProgramWriter::operator()(const std::vector<Node>& nodes) {
  std::vector<uint16_t> registers;
  registers.reserve(nodes.size());
  for (const Node node : nodes) registers.push_back((*this)(node));
  return registers;
}

std::vector<std::unique_ptr<format::CheckT>> ProgramWriter::checks(
    const std::vector<Check>& checks) {
  std::vector<std::unique_ptr<format::CheckT>> written;
  for (const Check& check : checks) {
    format::CheckT& out = *written.emplace_back(std::make_unique<format::CheckT>());
    out.value = (*this)(check.condition);
    out.message = check.message;
    out.operands = (*this)(check.operands);
  }
  return written;
}

std::unique_ptr<format::ProgramT> ProgramWriter::finish() const {
  auto program = std::make_unique<format::ProgramT>();
  program->constant_count = constants_.size();
  program->instructions = instructions_;
  return program;
}

}  // namespace pyhip_aot::tools
