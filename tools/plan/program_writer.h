// Turns the part of a graph that a package needs into a program for the runtime.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "tools/plan/graph.h"

namespace pyhip_aot::tools {

// Registers are numbered as they are asked for, but the constants must come before the results. So
// a description is written twice: once to count the constants, and again with the true numbers.
class ProgramWriter {
 public:
  template <class Describe>
  static auto write(const Graph& graph, uint32_t inputs, std::vector<Node>& constants,
                    Describe describe) {
    ProgramWriter trial(graph, inputs, 0);
    describe(trial);
    ProgramWriter writer(graph, inputs, trial.constants_.size());
    auto description = describe(writer);
    description->program = writer.finish();
    constants = writer.constants_;
    return description;
  }

  // The register of a node, after whatever instructions it still needs.
  uint16_t operator()(Node node);
  std::vector<uint16_t> operator()(const std::vector<Node>& nodes);
  // A constant that no expression will share.
  void reserve(Node constant) { constants_.push_back(constant); }
  uint16_t instruction_count() const { return instructions_.size(); }

  std::vector<std::unique_ptr<format::CheckT>> checks(const std::vector<Check>& checks);

 private:
  ProgramWriter(const Graph& graph, uint32_t inputs, uint32_t constant_count)
      : graph_(graph), inputs_(inputs), constant_count_(constant_count) {}

  std::unique_ptr<format::ProgramT> finish() const;

  const Graph& graph_;
  uint32_t inputs_;
  uint32_t constant_count_;
  std::vector<Node> constants_;
  std::vector<format::Instruction> instructions_;
  std::map<Node, uint16_t> registers_;
};

}  // namespace pyhip_aot::tools
