// An op's manifest compiled for one target: it judges problems and turns rows into configurations.
#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <set>

#include "runtime/problem.h"
#include "tools/plan/signature.h"
#include "tools/plan/variant.h"

namespace pyhip_aot::tools {

// A problem's dimensions and options.
using Key = std::vector<int64_t>;

struct Candidate {
  const Variant* variant;
  std::vector<int64_t> parameters;
  int64_t predicted_ns;
};

class Generals;

class CompiledOp {
 public:
  CompiledOp(Catalog& catalog, const std::string& op, Target target,
             std::set<std::string> left_out = {});  // variants to do without
  CompiledOp(const CompiledOp&) = delete;
  CompiledOp& operator=(const CompiledOp&) = delete;
  ~CompiledOp();

  const std::string& name() const { return manifest_.name; }
  const Manifest& manifest() const { return manifest_; }
  const Target& target() const { return target_; }
  const runtime::ProblemType& type() const { return type_; }
  const std::list<Variant>& variants() const { return variants_; }
  bool leaves_out(const std::string& variant) const { return left_out_.contains(variant); }
  const Variant& variant(const std::string& name) const;

  // With dense strides; it may be illegal.
  runtime::ResolvedProblem resolve(const Key& key) const;
  Key key_of(const runtime::Problem& problem) const;  // refuses an illegal one
  std::string to_text(const Key& key) const { return type_.to_text(key, key.size()); }

  // Refuses, with the reason, parameters that cannot run the problem.
  Config configure(const Variant& variant, std::span<const int64_t> parameters, const Key& key,
                   int64_t cus) const;
  // Refuses alike, and otherwise gives the variant's graph evaluated.
  void evaluate(const Variant& variant, std::span<const int64_t> parameters, const Key& key,
                int64_t cus, Values& values) const;
  // Nothing if they cannot.
  std::optional<int64_t> predict_ns(const Variant& variant, std::span<const int64_t> parameters,
                                    const Key& key, int64_t cus) const;

  // Every point of the search spaces that can run the problem, the fastest by the model first.
  // Only those that break the fewest of their variant's preferences are kept.
  std::vector<Candidate> candidates(const Key& key, int64_t cus) const;

  // Every combination of options, as keys with no dimensions set, in the order of an index's
  // groups.
  std::vector<Key> option_combinations() const;

  // The points that some problem could use: those that break no check whatever the problem is.
  const std::vector<Candidate>& search_space() const;

  const Generals& generals() const;
  void serve_only_options_of(const std::vector<Key>& keys);
  const SignatureRules& rules() const { return rules_; }

 private:
  std::list<Variant> compile_variants(Catalog& catalog) const;
  flatbuffers::DetachedBuffer build_signature();
  void require_testable(const runtime::Problem& test) const;
  std::vector<int64_t> inputs(const Key& key, int64_t cus) const;
  std::vector<Candidate> list_search_space() const;

  const Manifest& manifest_;
  Target target_;
  std::set<std::string> left_out_;
  std::list<Variant> variants_;
  SignatureRules rules_;
  flatbuffers::DetachedBuffer signature_;
  runtime::ProblemType type_;
  mutable std::once_flag has_search_space_;
  mutable std::vector<Candidate> search_space_;
  mutable std::once_flag has_generals_;
  mutable std::unique_ptr<Generals> generals_;
};

}  // namespace pyhip_aot::tools
