#include "tools/manifest/arguments.h"

#include <algorithm>
#include <utility>

#include "runtime/package/layout.h"
#include "runtime/symbols.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum ArgumentSpec::Kind;

constexpr uint32_t kMostBytes = runtime::kMaxArgumentBytes - 8;

// From the tensor or the field of the same name. Anything else, such as a let, is an i32.
std::string implied_type(const std::string& name, const Manifest& op, const KernelSpec& kernel) {
  if (const TensorSpec* tensor = find_named(op.tensors, name)) {
    std::string element(trim(tensor->dtype.text));
    const bool is_literal =
        element.starts_with('\'') && element.find('\'', 1) + 1 == element.size();
    if (is_literal) element = element.substr(1, element.size() - 2);
    if (!is_literal && !contains(kernel.constants, element)) element = "void";
    return sprint("{}{}*", tensor->access == format::Access::In ? "const " : "", element);
  }
  const auto has_stride = [&](const TensorSpec& tensor) { return contains(tensor.strides, name); };
  if (std::ranges::any_of(op.tensors, has_stride)) return "i64";
  if (find_named(op.scalars, name) != nullptr) return "f32";
  const Dim* dim = find_named(op.dims, name);
  return dim != nullptr && dim->max > INT32_MAX ? "i64" : "i32";
}

// ["a b: const bf16*", "m n"] becomes a table of four types, the last two empty.
void spell_out(TomlValue& list) {
  for (const TomlValue& item : std::exchange(list.items, {})) {
    const size_t colon = item.string().find(':');
    TomlValue type = item;
    type.spelling = colon == std::string::npos ? "" : item.spelling.substr(colon + 1);
    for (const std::string& name : split(item.spelling.substr(0, colon), " ,\n")) {
      if (find_named(list.entries, name) != nullptr) item.refuse(name + " is listed twice");
      list.entries.push_back({name, type});
    }
  }
  list.kind = TomlValue::Kind::kTable;
}

ArgumentSpec read_argument(const TomlEntry& entry, const Manifest& op, const KernelSpec& kernel) {
  static const std::map<std::string_view, std::pair<ArgumentSpec::Kind, uint32_t>> kKinds = {
      {"i32", {kI32, 4}},
      {"u32", {kU32, 4}},
      {"i64", {kI64, 8}},
      {"f32", {kF32, 4}},
      {"tensor_map", {kTensorMap, runtime::kTensorMapBytes}}};
  const std::string written =
      entry.value.string().empty() ? implied_type(entry.name, op, kernel) : entry.value.string();
  std::string_view type = trim(written);
  if (const auto kind = kKinds.find(type); kind != kKinds.end()) {
    return {entry.name, kind->second.first, std::string(type), false, 0, kind->second.second};
  }
  const bool is_pointer = type.ends_with('*');
  const bool is_const = type.starts_with("const ");
  type.remove_prefix(is_const ? std::string_view("const ").size() : 0);
  const std::string element(trim(type.substr(0, type.size() - 1)));
  if (!is_pointer || (element != "void" && !contains(kernel.constants, element) &&
                      find_named(runtime::kDtypes, element) == nullptr)) {
    entry.value.refuse(
        "an argument is i32, u32, i64, f32, tensor_map, or a pointer such as "
        "\"const bf16*\" to a dtype, to one of the kernel's constants or to void");
  }
  return {entry.name, kPointer, element, is_const, 0, 8};
}

uint32_t read_padding_bytes(const TomlValue& value, const KernelSpec& kernel) {
  if (kernel.form == KernelForm::kTemplate) value.refuse("a template's arguments have no padding");
  const int64_t bytes = TomlRecord(value, {"zeros"}).at("zeros").integer();
  if (bytes < 1 || bytes > kMostBytes) {
    value.refuse(sprint("zeros counts bytes, from 1 to {}", kMostBytes));
  }
  return bytes;
}

}  // namespace

std::string spell_type(const ArgumentSpec& argument) {
  if (argument.kind != kPointer) return argument.element;
  return sprint("{}{}*", argument.is_const ? "const " : "", argument.element);
}

void spell_out_argument_lists(TomlValue& document) {
  for (TomlEntry& group : document.entries) {
    if (group.name != "kernels" && group.name != "bases") continue;
    for (TomlEntry& kernel : group.value.entries) {
      TomlEntry* arguments = find_named(kernel.value.entries, "arguments");
      if (arguments != nullptr && arguments->value.kind == TomlValue::Kind::kArray)
        spell_out(arguments->value);
    }
  }
}

// Laid out as a C++ compiler would; the generated source or `pack` checks that the kernel agrees.
void read_arguments(const std::vector<TomlEntry>& entries, const TomlValue& origin,
                    const Manifest& op, KernelSpec& kernel) {
  uint64_t end = 0;
  uint64_t struct_alignment = 1;
  for (const TomlEntry& entry : entries) {
    if (entry.value.kind == TomlValue::Kind::kTable) {
      kernel.paddings.push_back(
          {static_cast<uint32_t>(end), read_padding_bytes(entry.value, kernel)});
      end += kernel.paddings.back().bytes;
      continue;
    }
    ArgumentSpec& argument = kernel.arguments.emplace_back(read_argument(entry, op, kernel));
    const uint64_t alignment = std::min<uint64_t>(argument.bytes, 64);
    argument.offset = runtime::round_up(end, alignment);
    end = argument.offset + argument.bytes;
    struct_alignment = std::max(struct_alignment, alignment);
  }
  end = runtime::round_up(end, struct_alignment);
  if (kernel.arguments.empty() || end >= kMostBytes) {
    origin.refuse(sprint("a kernel needs arguments, of under {} bytes", kMostBytes));
  }
  kernel.argument_bytes = end;
}

}  // namespace pyhip_aot::tools
