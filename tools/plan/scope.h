// The names that an expression may use, and the parser that turns it into graph nodes.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "runtime/error.h"
#include "tools/manifest/catalog.h"
#include "tools/plan/graph.h"

namespace pyhip_aot::tools {

class Scope {
 public:
  // With the names of the limits, and the target's name, family and facts. The target must
  // outlive it.
  Scope(Graph& graph, const Target& target);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  Graph& graph() const { return graph_; }
  bool has(const std::string& name) const { return names_.contains(name); }

  // Each refuses a name that is taken. A lazy one is made at its first use.
  void define(const std::string& name, Node node);
  void define_lazily(const std::string& name, std::function<Node()> make);
  void define(const Lets& lets);
  void require_names(const std::vector<Expression>& names) const;
  void compile_all(const Lets& lets);  // so that a fault shows even in an unused one

  Node lookup(const std::string& name);
  Node compile(const Expression& expression);
  std::vector<Node> compile(const std::vector<Expression>& expressions);
  Check compile(const Requirement& requirement);

 private:
  struct Meaning {
    std::function<Node()> make;
    std::optional<Node> node;
    bool is_being_made = false;
  };

  std::optional<Node> built_in(const std::string& name) const;

  Graph& graph_;
  const Target& target_;
  std::map<std::string, Meaning> names_;
  int depth_ = 0;
};

// An error that already says where it is, and so needs no more places put before it.
class LocatedError : public runtime::Error {
 public:
  explicit LocatedError(const std::string& message) : Error(PYHIP_AOT_INVALID_ARGUMENT, message) {}
};

template <class Body>
auto at_place(const std::string& where, Body body) {
  try {
    return body();
  } catch (const LocatedError&) {
    throw;
  } catch (const runtime::Error& error) {
    if (where.empty()) throw;
    throw LocatedError(where + ": " + error.what());
  }
}

}  // namespace pyhip_aot::tools
