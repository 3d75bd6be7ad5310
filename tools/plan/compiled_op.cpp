#include "tools/plan/compiled_op.h"

#include <algorithm>
#include <utility>

#include "tools/plan/generals.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using runtime::holds;
using runtime::kUndefined;

constexpr size_t kMaxOptionCombinations = size_t{1} << 16;
constexpr size_t kMaxSearchPoints = size_t{1} << 20;

// Each row followed by each of the choices, the first position changing slowest.
std::vector<Key> extend(const std::vector<Key>& rows, const std::vector<Choice>& choices,
                        size_t limit, std::string_view what) {
  if (rows.size() * choices.size() > limit) refuse("{} combine in at most {} ways", what, limit);
  std::vector<Key> extended;
  for (const Key& row : rows) {
    for (const Choice& choice : choices) extended.emplace_back(row).push_back(choice.value);
  }
  return extended;
}

int64_t whole_ns(float ns) { return static_cast<int64_t>(std::clamp(ns, 1.0F, 1e18F)); }

}  // namespace

CompiledOp::CompiledOp(Catalog& catalog, const std::string& op, Target target,
                       std::set<std::string> left_out)
    : manifest_(catalog.op(op)),
      target_(std::move(target)),
      left_out_(std::move(left_out)),
      variants_(compile_variants(catalog)),
      signature_(build_signature()),
      type_(op, *flatbuffers::GetRoot<format::Signature>(signature_.data())) {
  for (const std::string& test : manifest_.tests) {
    at_place(sprint("{}: test \"{}\"", shown(manifest_.file), test),
             [&] { require_testable(type_.parse(test)); });
  }
}

CompiledOp::~CompiledOp() = default;

// The options that a test leaves open may need other values than their defaults on this target.
void CompiledOp::require_testable(const runtime::Problem& test) const {
  if (runtime::ResolvedProblem(type_, test.values).is_legal()) return;
  for (const Key& options : option_combinations()) {
    runtime::Problem problem = test;
    for (uint32_t i = type_.dim_count(); i < type_.key_count(); ++i) {
      if (problem.values[i] == kUndefined) problem.values[i] = options[i];
    }
    if (runtime::ResolvedProblem(type_, problem.values).is_legal()) return;
  }
  key_of(test);
}

std::list<Variant> CompiledOp::compile_variants(Catalog& catalog) const {
  std::list<Variant> variants;
  for (const VariantSpec& spec : manifest_.variants) {
    if (target_.is_among(spec.targets) && !leaves_out(spec.name))
      variants.emplace_back(catalog, manifest_, spec, target_);
  }
  return variants;
}

flatbuffers::DetachedBuffer CompiledOp::build_signature() {
  std::vector<std::string> symbols;
  for (const Variant& variant : variants_) {
    for (const auto& [value, name] : variant.nodes().graph.symbols()) symbols.push_back(name);
  }
  const CompiledSignature compiled = compile_signature(manifest_, target_, symbols);
  rules_ = compiled.rules;
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(format::Signature::Pack(builder, compiled.signature.get()));
  return builder.Release();
}

const Variant& CompiledOp::variant(const std::string& name) const {
  std::vector<std::string> names;
  for (const Variant& variant : variants_) {
    if (variant.spec().name == name) return variant;
    names.push_back(variant.spec().name);
  }
  refuse("{} has no variant {} on {} (it has {})", manifest_.name, name, target_.architecture,
         join(names));
}

runtime::ResolvedProblem CompiledOp::resolve(const Key& key) const {
  runtime::Problem problem = runtime::unset_problem();
  std::ranges::copy(key, problem.values);
  return {type_, problem.values};
}

Key CompiledOp::key_of(const runtime::Problem& problem) const {
  const runtime::ResolvedProblem resolved(type_, problem.values);
  if (!resolved.is_legal()) refuse("{}", resolved.fault());
  return {resolved.fields().begin(), resolved.fields().begin() + type_.key_count()};
}

std::vector<int64_t> CompiledOp::inputs(const Key& key, int64_t cus) const {
  const runtime::ResolvedProblem problem = resolve(key);
  std::vector<int64_t> inputs(problem.fields().begin(), problem.fields().end());
  inputs.push_back(cus);
  return inputs;
}

Config CompiledOp::configure(const Variant& variant, std::span<const int64_t> parameters,
                             const Key& key, int64_t cus) const {
  Values values;
  evaluate(variant, parameters, key, cus, values);
  return variant.configure(parameters, values);
}

void CompiledOp::evaluate(const Variant& variant, std::span<const int64_t> parameters,
                          const Key& key, int64_t cus, Values& values) const {
  variant.nodes().graph.evaluate(inputs(key, cus), parameters, values);
  if (const Check* broken = variant.first_broken(values)) {
    refuse("{}", broken->explain(variant.nodes().graph, values));
  }
}

std::optional<int64_t> CompiledOp::predict_ns(const Variant& variant,
                                              std::span<const int64_t> parameters, const Key& key,
                                              int64_t cus) const {
  Values values;
  variant.nodes().graph.evaluate(inputs(key, cus), parameters, values);
  if (variant.first_broken(values) != nullptr) return std::nullopt;
  return whole_ns(variant.predict_ns(values, cus, resolve(key).bytes()));
}

const std::vector<Candidate>& CompiledOp::search_space() const {
  std::call_once(has_search_space_, [&] { search_space_ = list_search_space(); });
  return search_space_;
}

std::vector<Candidate> CompiledOp::list_search_space() const {
  std::vector<Candidate> space;
  const std::vector<int64_t> unknown(type_.field_count() + 1, kUndefined);
  Values values;
  for (const Variant& variant : variants_) {
    std::vector<Key> points = {{}};
    for (const Parameter& parameter : variant.spec().parameters)
      points = extend(points, parameter.search, kMaxSearchPoints, "a variant's parameters");
    if (!points.empty()) variant.nodes().graph.evaluate(unknown, points[0], values);
    for (const Key& point : points) {
      if (variant.sieve().may_fit(point, values)) space.push_back({&variant, point, 0});
    }
  }
  return space;
}

std::vector<Candidate> CompiledOp::candidates(const Key& key, int64_t cus) const {
  const std::vector<int64_t> problem = inputs(key, cus);
  const int64_t bytes = resolve(key).bytes();
  std::vector<Candidate> preferred;
  int64_t fewest_broken = INT64_MAX;
  Values values;
  const Variant* evaluated = nullptr;
  for (const Candidate& point : search_space()) {
    const Variant& variant = *point.variant;
    if (std::exchange(evaluated, &variant) != &variant)
      variant.nodes().graph.evaluate(problem, point.parameters, values);
    const std::optional<int64_t> broken =
        variant.sieve().weigh(point.parameters, fewest_broken, values);
    if (!broken) continue;
    if (std::exchange(fewest_broken, *broken) > *broken) preferred.clear();
    preferred.push_back(
        {&variant, point.parameters, whole_ns(variant.predict_ns(values, cus, bytes))});
  }
  std::ranges::stable_sort(preferred, {}, &Candidate::predicted_ns);
  return preferred;
}

std::vector<Key> CompiledOp::option_combinations() const {
  std::vector<Key> keys = {Key(type_.dim_count(), kUndefined)};
  for (const Option& option : manifest_.options)
    keys = extend(keys, option.choices, kMaxOptionCombinations, "an op's options");
  return keys;
}

void CompiledOp::serve_only_options_of(const std::vector<Key>& keys) {
  std::call_once(has_generals_, [] {});
  generals_ = std::make_unique<Generals>(*this, keys);
}

const Generals& CompiledOp::generals() const {
  std::call_once(has_generals_, [&] { generals_ = std::make_unique<Generals>(*this); });
  return *generals_;
}

}  // namespace pyhip_aot::tools
