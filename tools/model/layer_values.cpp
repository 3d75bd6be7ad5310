#include "tools/model/layer_values.h"

#include <cmath>

#include "runtime/program.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr int64_t kLargestSize = 1 << 24;
// Expressions are over integers, so a real number is held in billionths. It is rounded up, so that
// a third of 96 is 32.
constexpr int64_t kOne = 1'000'000'000;

int64_t in_billionths(double real) { return static_cast<int64_t>(std::ceil(real * kOne)); }

std::optional<double> number_in(const ConfigJson& value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_string()) return std::nullopt;
  const std::string word = lower(value.get<std::string>());
  if (word == "true" || word == "false") return word == "true" ? 1 : 0;
  return parse_real(word);
}

const ConfigJson* at_path(const ConfigJson* value, const std::string& path) {
  for (const std::string& step : split(path, "/"))
    value = value != nullptr && value->contains(step) ? &(*value)[step] : nullptr;
  return value;
}

}  // namespace

LayerValues::LayerValues(const Family& family, const ConfigJson& config, int64_t layer,
                         std::set<std::string>& defaulted)
    : family_(family), config_(config), layer_(layer), defaulted_(defaulted), scope_(graph_, {}) {
  // Layer numbers are padded with zeros to one width.
  const ConfigJson& by_layer = first_of(config, {"per_layer_config"});
  for (int width = 1; width <= 4 && own_config_ == nullptr; ++width)
    own_config_ = at_path(&by_layer, sprint("{:0{}}", layer, width));
  scope_.define("layer", graph_.literal(layer));
  scope_.define("one", graph_.literal(kOne));
  for (const auto& key : family.keys)
    scope_.define_lazily(key.first, [this, &key] { return read_key(key.first, key.second); });
  for (const auto& trait : family.traits)
    scope_.define_lazily(trait.first, [this, &trait] { return scope_.compile(trait.second); });
}

const ConfigJson* LayerValues::find(const FamilyKey& key) const {
  const ConfigJson* null = nullptr;
  for (const ConfigJson* level : {own_config_, &config_}) {
    for (const std::string& path : key.from) {
      const ConfigJson* found = at_path(level, path);
      if (found != nullptr && !found->is_null()) return found;
      if (found != nullptr) null = found;
    }
  }
  return null;
}

Node LayerValues::read_key(const std::string& name, const FamilyKey& key) {
  const ConfigJson* given = find(key);
  if (given == nullptr) return read_default(name, key);
  // Null is Python's None: it switches off what has a fixed default, and asks for a derived one.
  if (given->is_null())
    return key.fallback.kind == TomlValue::Kind::kString ? read_default(name, key)
                                                         : graph_.literal(0);
  const std::string* letters = given->get_ptr<const std::string*>();
  const auto length = static_cast<int64_t>(letters != nullptr ? letters->size() : given->size());
  if (key.form == FamilyKey::Form::kLength) return graph_.literal(length);
  if (key.form == FamilyKey::Form::kLayerNumbers)
    return graph_.literal(contains(*given, layer_) ? 1 : 0);
  if (!given->is_array() && (letters == nullptr || key.letters.empty()))
    return read_scalar(name, key, *given);

  if (length == 0) return read_default(name, key);
  if (layer_ >= length) {
    fault_ = sprint("{} describes {}, and the model has more", name, counted(length, "layer"));
    return graph_.literal(0);
  }
  if (letters == nullptr) return read_scalar(name, key, (*given)[layer_]);
  if (key.letters.contains((*letters)[layer_]))
    return graph_.symbol(key.letters.at((*letters)[layer_]));
  fault_ = sprint("letter {} of {} is no kind of layer", layer_ + 1, given->dump());
  return graph_.literal(0);
}

Node LayerValues::read_default(const std::string& name, const FamilyKey& key) {
  const TomlValue& fallback = key.fallback;
  if (fallback.kind == TomlValue::Kind::kReal)
    return graph_.literal(in_billionths(fallback.real()));
  if (fallback.kind == TomlValue::Kind::kInteger && fallback.integer() > 1) defaulted_.insert(name);
  return scope_.compile(Expression{fallback.spelling, fallback.where});
}

Node LayerValues::read_scalar(const std::string& name, const FamilyKey& key,
                              const ConfigJson& given) {
  const std::optional<double> number = number_in(given);
  const bool takes_words = key.fallback.kind == TomlValue::Kind::kString &&
                           key.fallback.spelling.find('\'') != std::string::npos;
  if (!number && given.is_string() && takes_words)
    return graph_.symbol(lower(given.get<std::string>()));
  if (number && *number >= -1 && *number <= kLargestSize) {
    if (key.fallback.kind == TomlValue::Kind::kReal) return graph_.literal(in_billionths(*number));
    if (*number == std::floor(*number)) return graph_.literal(static_cast<int64_t>(*number));
  }
  fault_ = sprint("{} is {}, which is not a size", name, given.dump());
  return graph_.literal(0);
}

int64_t LayerValues::value(const Expression& expression) {
  const Node node = scope_.compile(expression);
  if (!fault_.empty()) refuse("{}", fault_);
  const int64_t number = graph_[node].number;
  if (number == runtime::kUndefined) refuse("{} divides by 0 or overflows", expression.text);
  return number;
}

int64_t LayerValues::size(const Expression& expression) {
  const int64_t number = value(expression);
  if (number < 0 || number > kLargestSize)
    refuse("{} is {}, which is not a size", expression.text, graph_.spell(number));
  return number;
}

int64_t LayerValues::positive(const std::string& trait) {
  const int64_t number = size(trait);
  if (number == 0) refuse("it gives no {}", family_.traits.at(trait).text);
  return number;
}

double LayerValues::real(const std::string& key) {
  const FamilyKey& described = family_.keys.at(key);
  const ConfigJson* given = find(described);
  if (given == nullptr || given->is_null()) return described.fallback.real();
  const std::optional<double> number = number_in(*given);
  if (!number || *number < 0)
    refuse("{} is {}, which is not a positive number", key, given->dump());
  return *number;
}

std::string LayerValues::message(const Expression& text) {
  const Check check = scope_.compile(Requirement{{"0", text.where}, text.text});
  Values values;
  graph_.evaluate({}, {}, values);
  return check.explain(graph_, values);
}

}  // namespace pyhip_aot::tools
