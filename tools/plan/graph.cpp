#include "tools/plan/graph.h"

#include <algorithm>

#include "runtime/program.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// The one after the last is the round, and plans are judged by their first.
int64_t input_at(std::span<const int64_t> inputs, int64_t position) {
  return position < std::ssize(inputs) ? inputs[position] : 0;
}

}  // namespace

using enum format::Opcode;

Node Graph::intern(const Definition& definition) {
  constexpr size_t kMaxNodes = 1 << 15;  // they are numbered in 16 bits, and recursed through
  if (nodes_.size() >= kMaxNodes)
    refuse("the expressions have over {} distinct terms; simplify them", kMaxNodes);
  const auto [entry, is_new] = interned_.try_emplace(definition, nodes_.size());
  if (is_new) nodes_.push_back(definition);
  return entry->second;
}

Node Graph::literal(int64_t value) {
  return intern({Kind::kLiteral, {}, 0, 0, 0, value, Varies::kNever});
}

Node Graph::symbol(const std::string& name) {
  const int64_t value = runtime::symbol(name);
  const std::string& known = symbols_.try_emplace(value, name).first->second;
  if (known != name) refuse("the symbols {} and {} have the same value; rename one", known, name);
  return literal(value);
}

Node Graph::input(uint32_t position, Varies varies) {
  return intern({Kind::kInput, {}, 0, 0, 0, position, varies});
}

Node Graph::parameter(uint32_t position) {
  return intern({Kind::kParameter, {}, 0, 0, 0, position, Varies::kWithConfig});
}

Node Graph::baked(Node source) {
  return intern({Kind::kBaked, {}, source, 0, 0, 0, Varies::kWithConfig});
}

bool Graph::has_parameter(Node node) const {
  std::vector<bool> has(node + 1);
  for (Node each = 0; each <= node; ++each) {
    const Definition& d = nodes_[each];
    has[each] = d.kind == Kind::kParameter ||
                (d.kind == Kind::kOperation && (has[d.a] || has[d.b] || has[d.c]));
  }
  return has[node];
}

bool Graph::is_literal(Node node, int64_t value) const {
  return nodes_[node].kind == Kind::kLiteral && nodes_[node].number == value;
}

Node Graph::operation(format::Opcode opcode, Node a, Node b, Node c) {
  const Varies varies = std::max({nodes_[a].varies, nodes_[b].varies, nodes_[c].varies});
  if (varies == Varies::kNever) {
    return literal(runtime::apply(opcode, nodes_[a].number, nodes_[b].number, nodes_[c].number));
  }
  if (opcode == Choose && nodes_[a].kind == Kind::kLiteral && !is_literal(a, runtime::kUndefined)) {
    return is_literal(a, 0) ? c : b;
  }
  if (opcode == Add || opcode == Multiply) {
    const int64_t identity = opcode == Add ? 0 : 1;
    if (is_literal(a, identity)) return b;
    if (is_literal(b, identity)) return a;
    if (b < a) std::swap(a, b);
    c = a;
  }
  if ((opcode == Divide || opcode == CeilDivide) && is_literal(b, 1)) return a;
  if (opcode == And) {
    if (is_literal(a, 0) || is_literal(b, 0)) return literal(0);
    // The instruction takes three, so x && y && z is one.
    const Definition left = nodes_[a];
    if (c == a && left.kind == Kind::kOperation && left.opcode == And && left.c == left.a &&
        !is_static(a)) {
      return operation(And, left.a, left.b, b);
    }
  }
  if (opcode == Equal && is_literal(b, 0) && nodes_[a].kind == Kind::kOperation &&
      nodes_[a].opcode == Remainder) {
    return divides(nodes_[a].b, nodes_[a].a);
  }
  if (opcode == Or && (is_literal(a, 1) || is_literal(b, 1))) return literal(1);
  return intern({Kind::kOperation, opcode, a, b, c, 0, varies});
}

Node Graph::all(const std::vector<Node>& conditions) {
  Node result = literal(1);
  for (const Node condition : conditions) {
    if (is_literal(condition, 1)) continue;
    result = is_literal(result, 1) ? condition : operation(And, result, condition);
  }
  return result;
}

Node Graph::all_checks(const std::vector<Check>& checks) {
  std::map<Node, std::vector<Node>> by_condition;
  for (const Check& check : checks) {
    const Definition d = nodes_[check.condition];
    if (d.kind == Kind::kOperation && d.opcode == Choose && is_literal(d.c, 1)) {
      by_condition[d.a].push_back(d.b);
    } else {
      by_condition[literal(1)].push_back(check.condition);
    }
  }
  std::vector<Node> parts;
  parts.reserve(by_condition.size());
  for (const auto& [condition, consequences] : by_condition)
    parts.push_back(implies(condition, all(consequences)));
  return all(parts);
}

Node Graph::implies(Node condition, Node consequence) {
  if (is_literal(condition, 1)) return consequence;
  return operation(Choose, condition, consequence, literal(1));
}

Node Graph::between(Node value, Node least, Node most) {
  return operation(Between, value, least, most);
}

Node Graph::within(Node value, int64_t least, int64_t most) {
  return between(value, literal(least), literal(most));
}

Node Graph::divides(Node divisor, Node value) {
  if (is_literal(divisor, 1)) return literal(1);
  return operation(Divides, divisor, value);
}

void Graph::evaluate(std::span<const int64_t> inputs, std::span<const int64_t> parameters,
                     Values& values) const {
  values.resize(nodes_.size());
  for (Node node = 0; node < nodes_.size(); ++node) {
    const Definition& d = nodes_[node];
    switch (d.kind) {
      case Kind::kLiteral:
        values[node] = d.number;
        break;
      case Kind::kInput:
        values[node] = input_at(inputs, d.number);
        break;
      case Kind::kParameter:
        values[node] = parameters[d.number];
        break;
      case Kind::kBaked:
        values[node] = values[d.a];
        break;
      case Kind::kOperation:
        values[node] = runtime::apply(d.opcode, values[d.a], values[d.b], values[d.c]);
        break;
    }
  }
}

void Graph::evaluate_again(std::span<const Node> nodes, std::span<const int64_t> parameters,
                           Values& values) const {
  for (const Node node : nodes) {
    const Definition& d = nodes_[node];
    values[node] = d.kind == Kind::kOperation
                       ? runtime::apply(d.opcode, values[d.a], values[d.b], values[d.c])
                   : d.kind == Kind::kBaked ? values[d.a]
                                            : parameters[d.number];
  }
}

Values Graph::evaluate_for_any(std::span<const int64_t> inputs) const {
  Values values(nodes_.size(), runtime::kUndefined);
  for (Node node = 0; node < nodes_.size(); ++node) {
    const Definition& d = nodes_[node];
    if (d.kind == Kind::kLiteral) values[node] = d.number;
    if (d.kind == Kind::kInput) values[node] = input_at(inputs, d.number);
    if (d.kind != Kind::kOperation) continue;
    values[node] = d.opcode == format::Opcode::OrElse
                       ? values[d.a]
                       : runtime::apply(d.opcode, values[d.a], values[d.b], values[d.c]);
  }
  return values;
}

std::string Graph::spell(int64_t value) const {
  if (value == runtime::kUndefined) return "undefined";
  const auto symbol = symbols_.find(value);
  return symbol != symbols_.end() ? symbol->second : std::to_string(value);
}

std::string Check::explain(const Graph& graph, const Values& values) const {
  std::string text = message;
  for (const Node operand : operands)
    text.replace(text.find("{}"), 2, graph.spell(values[operand]));
  return text;
}

}  // namespace pyhip_aot::tools
