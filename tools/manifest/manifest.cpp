#include "tools/manifest/manifest.h"

#include <algorithm>

#include "runtime/drivers/driver.h"
#include "runtime/package/layout.h"
#include "tools/manifest/arguments.h"
#include "tools/manifest/bases.h"
#include "tools/manifest/readers.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using Kind = TomlValue::Kind;

constexpr int64_t kManifestFormat = 1;

Option read_option(const TomlEntry& entry) {
  if (entry.value.kind != Kind::kTable) return {entry.name, choices(entry.value), false};
  const TomlRecord record(entry.value, {"values", "minor"});
  return {entry.name, choices(record.at("values")), record.flag("minor")};
}

Dim read_dim(const TomlEntry& entry) {
  const TomlRecord record(entry.value, {"min", "max", "multiple_of", "default", "minor", "keyed"});
  Dim dim = {entry.name,
             record.integer("min", 0),
             record.integer("max", INT32_MAX),
             record.integer("multiple_of", 1),
             std::nullopt,
             record.flag("minor"),
             record.find("keyed") == nullptr || record.flag("keyed")};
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
  const TomlRecord record(entry.value, {"cases", "default", "inverse_root_of"});
  if (const TomlValue* size = record.find("inverse_root_of")) {
    if (entry.value.entries.size() > 1)
      size->refuse("inverse_root_of is the default; give no other");
    return {.name = entry.name, .inverse_root_of = expression(*size)};
  }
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

TomlValue read_part(const fs::path& file, Manifest& manifest) {
  const std::string text = read_toml_text(file);
  manifest.digest = runtime::checksum(bytes_of(text), manifest.digest);
  TomlValue document = parse_toml(text, file);
  spell_out_argument_lists(document);
  return document;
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
    manifest.kernels.push_back(read_kernel(entry, manifest));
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
  const TomlRecord record(
      document, {"format", "summary", "include", "flops", "tests", "common", "requires", "let",
                 "dims", "options", "scalars", "tensors", "paths", "bases_from", "bases", "kernels",
                 "variants", "general"});
  manifest.summary = record.string("summary");
  manifest.flops = expression_or(record, "flops", "0");
  manifest.tests = record.strings("tests");
  for (const TomlValue& line : record.array("common"))
    manifest.common.push_back({line.string(), line.where});
  manifest.lets = named_expressions(record, "let");
  manifest.requirements = requirements(record, "requires");
  for (const TomlEntry& entry : record.at("dims").table()) manifest.dims.push_back(read_dim(entry));
  for (const TomlEntry& entry : record.table("options"))
    manifest.options.push_back(read_option(entry));
  if (const TomlValue* paths = record.find("paths")) {
    if (paths->kind != TomlValue::Kind::kTable) paths->refuse("paths is a table");
    for (const auto& [targets, value] : paths->entries)
      manifest.paths.push_back({targets, {value.string(), value.where}});
  }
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
