#include "tools/manifest/manifest.h"

#include <algorithm>
#include <cctype>

#include "runtime/drivers/driver.h"
#include "runtime/package/layout.h"
#include "runtime/symbols.h"
#include "tools/manifest/arguments.h"
#include "tools/manifest/bases.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using Kind = TomlValue::Kind;

constexpr int64_t kManifestFormat = 1;

Expression expression(const TomlValue& value) {
  if (value.kind != Kind::kString && value.kind != Kind::kInteger && value.kind != Kind::kBoolean) {
    value.refuse("expected an expression: a whole number or a string");
  }
  return {value.spelling, value.where};
}

Expression expression_or(const TomlRecord& record, std::string_view key, const char* otherwise) {
  return record.find(key) != nullptr ? expression(record.at(key)) : Expression{otherwise};
}

std::vector<Expression> expressions(const TomlValue& list, size_t least, size_t most) {
  if (list.array().size() < least || list.array().size() > most) {
    list.refuse(least == most ? sprint("expected {}", counted(static_cast<int64_t>(least), "value"))
                              : sprint("expected from {} to {} values", least, most));
  }
  std::vector<Expression> result;
  for (const TomlValue& item : list.array()) result.push_back(expression(item));
  return result;
}

Lets named_expressions(const TomlRecord& record, std::string_view key) {
  Lets lets;
  for (const auto& [name, value] : record.table(key)) lets.push_back({name, expression(value)});
  return lets;
}

std::vector<Requirement> requirements(const TomlRecord& record, std::string_view key) {
  std::vector<Requirement> result;
  for (const TomlValue& item : record.array(key)) {
    if (item.kind == Kind::kTable) {
      const TomlRecord parts(item, {"that", "otherwise"});
      result.push_back({expression(parts.at("that")), parts.at("otherwise").string()});
    } else {
      result.push_back({expression(item), "it requires " + item.string()});
    }
  }
  return result;
}

std::vector<Choice> choices(const TomlValue& list) {
  std::vector<Choice> result;
  for (const TomlValue& item : list.array()) {
    const int64_t value =
        item.kind == Kind::kInteger
            ? item.integer()
            : runtime::symbol(is_symbol(item.string()) ? item.string() : item.name());
    if (contains(result, Choice{item.spelling, value})) item.refuse("this value is listed twice");
    result.push_back({item.spelling, value});
  }
  if (result.empty()) list.refuse("list at least one value");
  return result;
}

Option read_option(const TomlEntry& entry) {
  if (entry.value.kind != Kind::kTable) return {entry.name, choices(entry.value), false};
  const TomlRecord record(entry.value, {"values", "minor"});
  return {entry.name, choices(record.at("values")), record.flag("minor")};
}

Dim read_dim(const TomlEntry& entry) {
  const TomlRecord record(entry.value, {"min", "max", "multiple_of", "default", "minor"});
  Dim dim = {entry.name,
             record.integer("min", 0),
             record.integer("max", INT32_MAX),
             record.integer("multiple_of", 1),
             std::nullopt,
             record.flag("minor")};
  if (dim.min < -1 || dim.max < dim.min || dim.multiple_of < 1) {
    entry.value.refuse("a dimension needs -1 <= min <= max and multiple_of >= 1");
  }
  if (const TomlValue* value = record.find("default")) dim.default_value = expression(*value);
  return dim;
}

Scalar read_scalar(const TomlEntry& entry) {
  if (entry.value.kind != Kind::kTable) {
    return {entry.name, {}, static_cast<float>(entry.value.real())};
  }
  const TomlRecord record(entry.value, {"cases", "default"});
  Scalar scalar = {entry.name, {}, static_cast<float>(record.at("default").real())};
  for (const TomlValue& item : record.array("cases")) {
    const TomlRecord parts(item, {"when", "default"});
    scalar.cases.push_back(
        {expression(parts.at("when")), static_cast<float>(parts.at("default").real())});
  }
  return scalar;
}

TensorSpec read_tensor(const TomlEntry& entry) {
  const TomlRecord record(entry.value, {"summary", "dtype", "shape", "strides", "access",
                                        "optional", "shared", "when", "max_bytes"});
  TensorSpec tensor = {.name = entry.name,
                       .summary = record.string("summary"),
                       .dtype = expression(record.at("dtype")),
                       .shape = expressions(record.at("shape"), 1, runtime::kMaxRank),
                       .strides = {},
                       .access = format::Access::In,
                       .optional = record.flag("optional"),
                       .is_shared = record.flag("shared"),
                       .when = expression_or(record, "when", "1"),
                       .max_bytes = record.integer("max_bytes", INT64_MAX)};
  for (const TomlValue& stride : record.array("strides")) tensor.strides.push_back(stride.name());
  if (!tensor.strides.empty() && tensor.strides.size() + 1 != tensor.shape.size()) {
    entry.value.refuse("name a stride for every axis but the last, or for none");
  }
  const std::string access = record.string("access", "in");
  if (access == "out") {
    tensor.access = format::Access::Out;
  } else if (access == "inout") {
    tensor.access = format::Access::InOut;
  } else if (access != "in") {
    entry.value.refuse("access is in, out or inout");
  }
  if (tensor.is_shared && (tensor.strides.empty() || access != "in")) {
    entry.value.refuse("a shared tensor is an input with named strides");
  }
  return tensor;
}

// The text goes into generated source, so it may hold letters, digits and `others` alone.
std::string code_word(const TomlValue& value, std::string_view others) {
  const std::string& word = value.string();
  const auto is_allowed = [&](unsigned char c) {
    return std::isalnum(c) != 0 || contains(others, static_cast<char>(c));
  };
  if (word.empty() || !std::ranges::all_of(word, is_allowed) || word.starts_with('/') ||
      word.find("..") != word.npos) {
    value.refuse(
        sprint("\"{}\" must be relative, and use only letters, digits and {}", word, others));
  }
  return word;
}

void read_form(const TomlRecord& record, const TomlValue& origin, KernelSpec& kernel) {
  const auto has = [&](std::string_view key) { return record.find(key) != nullptr; };
  if (has("source") == has("code") || has("template") == has("symbol") ||
      (has("code") && has("template"))) {
    origin.refuse(
        "a kernel has `source` and `template`, `source` and `symbol`, or `code` and `symbol`");
  }
  kernel.source = code_word(record.at(has("code") ? "code" : "source"), "_-./");
  if (has("template")) {
    kernel.form = KernelForm::kTemplate;
    kernel.template_name = code_word(record.at("template"), "_:");
  } else {
    const bool is_assembly = kernel.source.ends_with(".s");
    kernel.form = is_assembly ? KernelForm::kAssembly : KernelForm::kSource;
    if (has("code")) kernel.form = KernelForm::kReady;
    kernel.symbol = code_word(record.at("symbol"), "_.$");
  }
  kernel.needs_hip_headers = record.flag("hip_headers");
  if (kernel.needs_hip_headers && kernel.form != KernelForm::kSource) {
    origin.refuse("hip_headers is for a HIP source with a `symbol`");
  }
  if (kernel.form == KernelForm::kReady && has("constants")) {
    origin.refuse("ready code has no constants; give each code object a kernel of its own");
  }
  if (kernel.form != KernelForm::kTemplate && has("blocks_per_cu")) {
    origin.refuse("blocks_per_cu is for templates; this kernel sets its own launch bounds");
  }
}

KernelSpec read_kernel(const TomlEntry& entry, const std::string& op) {
  const TomlRecord record(
      entry.value, {"source", "code", "template", "symbol", "hip_headers", "constants", "let",
                    "threads", "shared_bytes", "blocks_per_cu", "requires", "arguments"});
  KernelSpec kernel = {};
  kernel.name = entry.name;
  kernel.op = op;
  kernel.where = entry.value.where;
  read_form(record, entry.value, kernel);
  kernel.lets = named_expressions(record, "let");
  kernel.threads = expression(record.at("threads"));
  kernel.shared_bytes = expression_or(record, "shared_bytes", "0");
  kernel.blocks_per_cu = expression_or(record, "blocks_per_cu", "1");
  kernel.requirements = requirements(record, "requires");
  for (const TomlValue& name : record.array("constants")) kernel.constants.push_back(name.name());
  read_arguments(record.table("arguments"), entry.value, kernel);
  return kernel;
}

Binding read_binding(const TomlEntry& entry) {
  if (entry.value.kind != Kind::kTable) return {entry.name, expression(entry.value)};
  const TomlRecord record(entry.value, {"base", "offset", "element_bytes", "shape", "stride_bytes",
                                        "box", "swizzle_bytes", "l2_promotion_bytes"});
  Binding binding = {entry.name, expression(record.at("base")),
                     expression_or(record, "offset", "0")};
  if (record.find("shape") == nullptr) return binding;
  const std::vector<Expression> shape = expressions(record.at("shape"), 1, 5);
  binding.tensor_map = {
      .element_bytes = expression(record.at("element_bytes")),
      .shape = shape,
      .stride_bytes = expressions(record.at("stride_bytes"), shape.size() - 1, shape.size() - 1),
      .box = expressions(record.at("box"), shape.size(), shape.size()),
      .swizzle_bytes = expression_or(record, "swizzle_bytes", "0"),
      .l2_promotion_bytes = expression_or(record, "l2_promotion_bytes", "0")};
  return binding;
}

std::vector<Expression> extent(const TomlValue* list) {
  std::vector<Expression> axes;
  if (list != nullptr) axes = expressions(*list, 1, 3);
  axes.resize(3, {"1"});
  return axes;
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
  const TomlRecord record(value, {"kernel", "when", "grid", "cluster", "overlaps_previous",
                                  "constants", "arguments", "work"});
  step.when = expression_or(record, "when", "1");
  step.kernel = record.at("kernel").string();
  step.grid = extent(&record.at("grid"));
  step.cluster = extent(record.find("cluster"));
  step.overlaps_previous = record.flag("overlaps_previous");
  step.constants = named_expressions(record, "constants");
  step.work = named_expressions(record, "work");
  for (const TomlEntry& entry : record.table("arguments"))
    step.arguments.push_back(read_binding(entry));
  return step;
}

Parameter read_parameter(const TomlEntry& entry) {
  if (entry.value.kind != Kind::kTable) return {entry.name, choices(entry.value), std::nullopt};
  const TomlRecord record(entry.value, {"search", "min", "max"});
  return {entry.name, choices(record.at("search")),
          std::pair(record.at("min").integer(), record.at("max").integer())};
}

VariantSpec read_variant(const TomlEntry& entry) {
  const TomlRecord record(entry.value, {"summary", "targets", "parameters", "let", "requires",
                                        "prefers", "workspace", "needs_workspace", "steps"});
  VariantSpec variant = {.name = entry.name,
                         .summary = record.string("summary"),
                         .targets = record.strings("targets"),
                         .parameters = {},
                         .lets = named_expressions(record, "let"),
                         .requirements = requirements(record, "requires"),
                         .preferences = requirements(record, "prefers"),
                         .workspace = named_expressions(record, "workspace"),
                         .needs_workspace = record.flag("needs_workspace"),
                         .steps = {}};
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

TomlValue read_part(const fs::path& file, Manifest& manifest) {
  const std::string text = read_toml_text(file);
  manifest.digest = runtime::checksum(bytes_of(text), manifest.digest);
  return parse_toml(text, file);
}

void read_implementations(const TomlRecord& record, std::span<const fs::path> folders,
                          Manifest& manifest) {
  Bases bases;
  if (const TomlValue* names = record.find("bases_from")) {
    for (const TomlValue& name : names->one_or_many()) {
      const std::string path = code_word(name, "_-./");
      const auto folder =
          std::ranges::find_if(folders, [&](auto& f) { return fs::exists(f / path); });
      if (folder == folders.end()) name.refuse(sprint("no templates folder has {}", path));
      const TomlValue file = read_part(*folder / path, manifest);
      bases.add(TomlRecord(file, {"bases"}).table("bases"));
    }
  }
  bases.add(record.table("bases"));
  for (const TomlEntry& entry : bases.resolve(record.table("kernels"))) {
    if (find_named(manifest.kernels, entry.name))
      entry.value.refuse("this kernel is defined twice");
    manifest.kernels.push_back(read_kernel(entry, manifest.name));
  }
  for (const TomlEntry& entry : bases.resolve(record.table("variants"))) {
    if (find_named(manifest.variants, entry.name))
      entry.value.refuse("this variant is defined twice");
    manifest.variants.push_back(read_variant(entry));
  }
  for (const TomlValue& value : record.array("general"))
    manifest.generals.push_back(read_general(value));
}

void refuse_newer_format(const TomlValue& document) {
  const TomlEntry* format = find_named(document.entries, "format");
  if (format == nullptr) document.refuse("the manifest must start with format = 1");
  if (format->value.integer() > kManifestFormat) {
    format->value.refuse(
        sprint("manifest format {} is newer than this release reads ({}); upgrade pyhip-aot",
               format->value.integer(), kManifestFormat));
  }
}

}  // namespace

Manifest read_manifest(const fs::path& op_folder, std::span<const fs::path> folders) {
  Manifest manifest;
  manifest.name = op_folder.filename().string();
  manifest.file = op_folder / "op.toml";
  const TomlValue document = read_part(manifest.file, manifest);
  refuse_newer_format(document);
  const TomlRecord record(document, {"format", "summary", "include", "flops", "tests", "requires",
                                     "let", "dims", "options", "scalars", "tensors", "paths",
                                     "bases_from", "bases", "kernels", "variants", "general"});
  manifest.summary = record.string("summary");
  manifest.flops = expression_or(record, "flops", "0");
  manifest.tests = record.strings("tests");
  manifest.lets = named_expressions(record, "let");
  manifest.requirements = requirements(record, "requires");
  for (const TomlEntry& entry : record.at("dims").table()) manifest.dims.push_back(read_dim(entry));
  for (const TomlEntry& entry : record.table("options"))
    manifest.options.push_back(read_option(entry));
  for (const auto& [name, value] : record.table("paths"))
    manifest.paths.push_back({name, {value.string(), value.where}});
  for (const TomlEntry& entry : record.table("scalars")) {
    manifest.scalars.push_back(read_scalar(entry));
  }
  for (const TomlEntry& entry : record.at("tensors").table()) {
    manifest.tensors.push_back(read_tensor(entry));
  }
  for (const TomlValue& file : record.array("include")) {
    const TomlValue part = read_part(op_folder / code_word(file, "_-./"), manifest);
    read_implementations(
        TomlRecord(part, {"bases_from", "bases", "kernels", "variants", "general"}), folders,
        manifest);
  }
  read_implementations(record, folders, manifest);
  return manifest;
}

}  // namespace pyhip_aot::tools
