// Expressions as one graph in which equal subexpressions are one node.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "format_generated.h"

namespace pyhip_aot::tools {

using Node = uint32_t;
using Values = std::vector<int64_t>;  // one for each node

struct Check;

class Graph {
 public:
  // What a node's value changes with; each includes those before it.
  enum class Varies : uint8_t { kNever, kWithConfig, kWithOptions, kWithProblem };
  enum class Kind : uint8_t { kLiteral, kInput, kParameter, kBaked, kOperation };

  struct Definition {
    Kind kind;
    format::Opcode opcode;
    Node a;
    Node b;
    Node c;
    int64_t number;  // a literal's value, or the position of an input or a parameter
    Varies varies;

    auto operator<=>(const Definition&) const = default;
  };

  Node literal(int64_t value);
  Node symbol(const std::string& name);
  Node input(uint32_t position, Varies varies);
  Node parameter(uint32_t position);
  // The value that `source` has for the row being planned, fixed from then on.
  Node baked(Node source);
  Node operation(format::Opcode opcode, Node a, Node b, Node c);
  Node operation(format::Opcode opcode, Node a, Node b) { return operation(opcode, a, b, a); }

  Node all(const std::vector<Node>& conditions);
  Node all_checks(const std::vector<Check>& checks);  // in few instructions
  Node implies(Node condition, Node consequence);
  Node between(Node value, Node least, Node most);
  Node within(Node value, int64_t least, int64_t most);
  Node divides(Node divisor, Node value);

  const Definition& operator[](Node node) const { return nodes_[node]; }
  size_t size() const { return nodes_.size(); }
  bool is_static(Node node) const { return nodes_[node].varies <= Varies::kWithConfig; }
  bool has_parameter(Node node) const;  // among what it is worked out from
  bool is_literal(Node node, int64_t value) const;

  void evaluate(std::span<const int64_t> inputs, std::span<const int64_t> parameters,
                Values& values) const;
  // Of `nodes` alone, none of which is a literal or an input.
  void evaluate_again(std::span<const Node> nodes, std::span<const int64_t> parameters,
                      Values& values) const;
  // An undefined input stands for any value, and so takes no default.
  Values evaluate_for_any(std::span<const int64_t> inputs) const;

  const std::map<int64_t, std::string>& symbols() const { return symbols_; }
  std::string spell(int64_t value) const;

 private:
  Node intern(const Definition& definition);

  std::vector<Definition> nodes_;
  std::map<Definition, Node> interned_;
  std::map<int64_t, std::string> symbols_;
};

// A requirement as nodes. Each {} of the message shows one operand.
struct Check {
  Node condition = {};
  std::string message;
  std::vector<Node> operands = {};

  std::string explain(const Graph& graph, const Values& values) const;
};

}  // namespace pyhip_aot::tools
