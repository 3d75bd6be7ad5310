#include "tools/plan/scope.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum format::Opcode;

constexpr int kMaxDepth = 256;
constexpr size_t kMaxLength = 4096;

struct Limit {
  std::string_view name;
  int64_t value;
};

constexpr std::array<Limit, 5> kLimits = {{{"i32_range", int64_t{1} << 31},
                                           {"u32_range", int64_t{1} << 32},
                                           // So that a tile past the end still has an i32 index.
                                           {"max_coordinate", int64_t{1} << 30},
                                           {"max_grid_width", kMaxGridWidth},
                                           {"mib", int64_t{1} << 20}}};

struct Operator {
  std::string_view name;
  int precedence;
  format::Opcode opcode;
  bool swapped = false;
};

// Longer spellings come before those that they start with.
constexpr std::array<Operator, 13> kOperators = {{{"||", 1, Or},
                                                  {"&&", 2, And},
                                                  {"==", 3, Equal},
                                                  {"!=", 3, NotEqual},
                                                  {"<=", 4, LessEqual},
                                                  {">=", 4, LessEqual, true},
                                                  {"<", 4, Less},
                                                  {">", 4, Less, true},
                                                  {"+", 5, Add},
                                                  {"-", 5, Subtract},
                                                  {"*", 6, Multiply},
                                                  {"/", 6, Divide},
                                                  {"%", 6, Remainder}}};

class Parser {
 public:
  Parser(std::string_view text, Scope& scope, int& depth)
      : text_(text), rest_(text), scope_(scope), graph_(scope.graph()), depth_(depth) {}

  Node parse() {
    if (text_.size() > kMaxLength) refuse("an expression has at most {} characters", kMaxLength);
    const Node node = conditional();
    if (!trim(rest_).empty()) fail_expecting("an operator");
    return node;
  }

 private:
  [[noreturn]] void fail_expecting(std::string_view what) const {
    refuse("expected {} at character {} of \"{}\"", what, text_.size() - rest_.size() + 1, text_);
  }

  bool peek(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!peek(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(token);
  }

  std::string word() {
    size_t size = 0;
    while (size < rest_.size() &&
           (std::isalnum(static_cast<unsigned char>(rest_[size])) != 0 || rest_[size] == '_')) {
      ++size;
    }
    if (size == 0) fail_expecting("a number or a name");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return std::string(taken);
  }

  Node nested(Node (Parser::*rule)()) {
    if (++depth_ > kMaxDepth) refuse("expressions nest at most {} deep", kMaxDepth);
    const Node node = (this->*rule)();
    --depth_;
    return node;
  }

  Node conditional() {
    const Node condition = binary(1);
    if (!accept("?")) return condition;
    const Node if_true = nested(&Parser::conditional);
    expect(":");
    return graph_.operation(Choose, condition, if_true, nested(&Parser::conditional));
  }

  Node binary(int least_precedence) {
    Node left = nested(&Parser::operand);
    while (true) {
      const auto* next = std::ranges::find_if(kOperators, [&](auto& o) { return peek(o.name); });
      if (next == kOperators.end() || next->precedence < least_precedence) return left;
      expect(next->name);
      const Node right = binary(next->precedence + 1);
      left = next->swapped ? graph_.operation(next->opcode, right, left)
                           : graph_.operation(next->opcode, left, right);
    }
  }

  Node operand() {
    if (accept("!")) return graph_.operation(Equal, nested(&Parser::operand), graph_.literal(0));
    if (accept("-")) {
      const Node negated = nested(&Parser::operand);
      return graph_.operation(Subtract, graph_.literal(0), negated);
    }
    if (accept("(")) {
      const Node inner = conditional();
      expect(")");
      return inner;
    }
    if (accept("'")) {
      const std::string name = word();
      expect("'");
      return graph_.symbol(name);
    }
    const std::string name = word();
    if (std::isdigit(static_cast<unsigned char>(name[0])) != 0) {
      const std::optional<int64_t> number = parse_integer(name);
      if (!number) refuse("{} is not a 64-bit whole number", name);
      return graph_.literal(*number);
    }
    return accept("(") ? call(name) : scope_.lookup(name);
  }

  Node call(const std::string& function) {
    const Node a = conditional();
    if (function == "bytes") {
      expect(")");
      return graph_.operation(Bytes, a, a);
    }
    if (!contains(std::array{"min", "max", "cdiv", "round_up"}, function)) {
      refuse("{} is not a function (they are min, max, cdiv, round_up and bytes)", function);
    }
    expect(",");
    const Node b = conditional();
    expect(")");
    if (function == "min") return graph_.operation(Min, a, b);
    if (function == "max") return graph_.operation(Max, a, b);
    const Node quotient = graph_.operation(CeilDivide, a, b);
    return function == "cdiv" ? quotient : graph_.operation(Multiply, quotient, b);
  }

  std::string_view text_;
  std::string_view rest_;
  Scope& scope_;
  Graph& graph_;
  int& depth_;
};

}  // namespace

Scope::Scope(Graph& graph, const Target& target) : graph_(graph), target_(target) {}

// A manifest's own names come first, so that a new fact never breaks one.
std::optional<Node> Scope::built_in(const std::string& name) const {
  if (name == "target") return graph_.symbol(target_.architecture);
  if (name == "family") return graph_.symbol(target_.family);
  if (name == "target_fp8") return graph_.symbol(std::string(target_.fp8()));
  if (target_.facts.contains(name)) return graph_.literal(target_.fact(name));
  if (const Limit* limit = find_named(kLimits, name)) return graph_.literal(limit->value);
  return std::nullopt;
}

void Scope::define(const std::string& name, Node node) {
  define_lazily(name, [node] { return node; });
}

void Scope::define_lazily(const std::string& name, std::function<Node()> make) {
  if (has(name)) refuse("the name {} is already taken", name);
  names_[name].make = std::move(make);
}

void Scope::define(const Lets& lets) {
  for (const NamedExpression& let : lets) {
    at_place(let.value.where, [&] {
      define_lazily(let.name, [this, value = let.value] { return compile(value); });
    });
  }
}

void Scope::require_names(const std::vector<Expression>& names) const {
  for (const Expression& name : names) {
    if (has(name.text)) continue;
    throw LocatedError(
        sprint("{}: this needs the name {}; give it as a field, a parameter or a let", name.where,
               name.text));
  }
}

void Scope::compile_all(const Lets& lets) {
  for (const NamedExpression& let : lets) lookup(let.name);
}

Node Scope::lookup(const std::string& name) {
  const auto found = names_.find(name);
  if (found == names_.end()) {
    if (const std::optional<Node> node = built_in(name)) return *node;
    refuse("the name {} means nothing here", name);
  }
  Meaning& meaning = found->second;
  if (meaning.node) return *meaning.node;
  if (meaning.is_being_made) refuse("{} is defined in terms of itself", name);
  meaning.is_being_made = true;
  return meaning.node.emplace(meaning.make());
}

Node Scope::compile(const Expression& expression) {
  return at_place(expression.where, [&] { return Parser(expression.text, *this, depth_).parse(); });
}

std::vector<Node> Scope::compile(const std::vector<Expression>& expressions) {
  std::vector<Node> nodes;
  nodes.reserve(expressions.size());
  for (const Expression& expression : expressions) nodes.push_back(compile(expression));
  return nodes;
}

Check Scope::compile(const Requirement& requirement) {
  Check check = {compile(requirement.condition), ""};
  std::string_view rest = requirement.message;
  for (size_t open = 0; (open = rest.find('{')) != rest.npos;) {
    const size_t close = rest.find('}', open);
    if (close == rest.npos) {
      throw LocatedError(requirement.condition.where + ": the message has a { with no }");
    }
    const std::string inside(rest.substr(open + 1, close - open - 1));
    check.operands.push_back(compile(Expression{inside, requirement.condition.where}));
    check.message.append(rest.substr(0, open)).append("{}");
    rest.remove_prefix(close + 1);
  }
  check.message.append(rest);
  return check;
}

}  // namespace pyhip_aot::tools
