#include <algorithm>

#include "runtime/package/layout.h"
#include "tools/manifest/readers.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr size_t kMaxMapRank = 5;

TensorMapSpec read_tensor_map(const TomlRecord& record) {
  TensorMapSpec map = {.box = expressions(record.at("box"), 1, kMaxMapRank),
                       .element_bytes = optional_expression(record, "element_bytes"),
                       .swizzle_bytes = optional_expression(record, "swizzle_bytes"),
                       .l2_promotion_bytes = optional_expression(record, "l2_promotion_bytes")};
  const size_t rank = map.box.size();
  if (const TomlValue* shape = record.find("shape")) map.shape = expressions(*shape, rank, rank);
  if (const TomlValue* strides = record.find("strides"))
    map.strides = expressions(*strides, rank - 1, rank - 1);
  return map;
}

// The driver's own form, with the contiguous axis first and nothing left out.
TensorMapSpec read_driver_map(const TomlRecord& record) {
  TensorMapSpec map = read_tensor_map(record);
  map.element_bytes = expression(record.at("element_bytes"));
  map.strides = expressions(record.at("stride_bytes"), map.box.size() - 1, map.box.size() - 1);
  map.has_strides_in_bytes = true;
  map.swizzle_bytes = expression_or(record, "swizzle_bytes", "0");
  map.l2_promotion_bytes = expression_or(record, "l2_promotion_bytes", "0");
  for (std::vector<Expression>* axes : {&map.box, &map.shape, &map.strides})
    std::ranges::reverse(*axes);
  return map;
}

Binding read_binding(const TomlEntry& entry) {
  if (entry.value.kind != TomlValue::Kind::kTable) return {entry.name, expression(entry.value)};
  if (find_named(entry.value.entries, "base") == nullptr) {
    const TomlRecord record(entry.value, {"map", "offset", "box", "element_bytes", "shape",
                                          "strides", "swizzle_bytes", "l2_promotion_bytes"});
    return {entry.name, expression(record.at("map")), expression_or(record, "offset", "0"),
            read_tensor_map(record)};
  }
  const TomlRecord record(entry.value, {"base", "offset", "element_bytes", "shape", "stride_bytes",
                                        "box", "swizzle_bytes", "l2_promotion_bytes"});
  Binding binding = {entry.name, expression(record.at("base")),
                     expression_or(record, "offset", "0")};
  if (record.find("shape") != nullptr) binding.tensor_map = read_driver_map(record);
  return binding;
}

std::vector<Expression> extent(const TomlValue* list) {
  std::vector<Expression> axes;
  if (list != nullptr) axes = expressions(*list, 1, 3);
  axes.resize(3, {"1"});
  return axes;
}

std::vector<Expression> read_grid(const TomlRecord& record) {
  const std::optional<Expression> blocks = optional_expression(record, "long_grid");
  if (!blocks) return extent(&record.at("grid"));
  if (record.find("grid") != nullptr) record.at("grid").refuse("give grid or long_grid, not both");
  return {{sprint("min({}, {})", blocks->text, kMaxGridWidth), blocks->where},
          {sprint("cdiv({}, {})", blocks->text, kMaxGridWidth), blocks->where},
          {"1"}};
}

StepSpec read_step(const TomlValue& value) {
  StepSpec step = {};
  step.where = value.where;
  if (find_named(value.table(), "fill") != nullptr) {
    const TomlRecord record(value, {"fill", "value", "when"});
    step.when = expression_or(record, "when", "1");
    step.fill = record.at("fill").name();
    const int64_t byte = record.integer("value", 0);
    if (byte < 0 || byte > UINT8_MAX) value.refuse("a fill's value is a byte, from 0 to 255");
    step.fill_value = byte;
    return step;
  }
  const TomlRecord record(value, {"kernel", "when", "grid", "long_grid", "cluster",
                                  "overlaps_previous", "constants", "arguments", "work"});
  step.when = expression_or(record, "when", "1");
  step.kernel = record.at("kernel").string();
  step.grid = read_grid(record);
  step.cluster = extent(record.find("cluster"));
  step.overlaps_previous = record.flag("overlaps_previous");
  step.constants = named_expressions(record, "constants");
  step.work = named_expressions(record, "work");
  for (const TomlEntry& entry : record.table("arguments"))
    step.arguments.push_back(read_binding(entry));
  return step;
}

Parameter read_parameter(const TomlEntry& entry) {
  if (entry.value.kind != TomlValue::Kind::kTable)
    return {entry.name, choices(entry.value), std::nullopt};
  const TomlRecord record(entry.value, {"search", "min", "max"});
  return {entry.name, choices(record.at("search")),
          std::pair(record.at("min").integer(), record.at("max").integer())};
}

}  // namespace

VariantSpec read_variant(const TomlEntry& entry) {
  const TomlRecord record(
      entry.value, {"summary", "targets", "parameters", "needs", "let", "requires", "prefers",
                    "workspace", "needs_workspace", "rounds", "steps"});
  VariantSpec variant = {.name = entry.name,
                         .summary = record.string("summary"),
                         .targets = record.strings("targets"),
                         .parameters = {},
                         .needs = needed_names(record),
                         .lets = named_expressions(record, "let"),
                         .requirements = requirements(record, "requires"),
                         .preferences = requirements(record, "prefers"),
                         .workspace = named_expressions(record, "workspace"),
                         .needs_workspace = record.flag("needs_workspace"),
                         .rounds = optional_expression(record, "rounds"),
                         .steps = {},
                         .flattened = entry.value};
  for (const TomlEntry& parameter : record.table("parameters")) {
    variant.parameters.push_back(read_parameter(parameter));
  }
  for (const TomlValue& step : record.array("steps")) variant.steps.push_back(read_step(step));
  if (variant.steps.empty() || variant.steps.size() > runtime::kMaxSteps) {
    entry.value.refuse(sprint("a variant has from 1 to {} steps", runtime::kMaxSteps));
  }
  return variant;
}

GeneralSpec read_general(const TomlValue& value) {
  const TomlRecord record(value, {"variant", "targets", "when", "parameters"});
  GeneralSpec general = {value.where,
                         record.at("variant").name(),
                         record.strings("targets"),
                         expression_or(record, "when", "1"),
                         {}};
  for (const NamedExpression& parameter : named_expressions(record, "parameters")) {
    general.parameters[parameter.name] = parameter.value.text;
  }
  return general;
}

}  // namespace pyhip_aot::tools
