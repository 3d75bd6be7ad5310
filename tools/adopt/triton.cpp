#include "tools/adopt/triton.h"

#include <nlohmann/json.hpp>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum ForeignParameter::Role;
using Json = nlohmann::json;

// The text after `lead`, up to one of `stops`; empty if there is no `lead`.
std::string_view text_after(std::string_view text, std::string_view lead, std::string_view stops) {
  const size_t at = text.find(lead);
  if (at == text.npos) return "";
  text.remove_prefix(at + lead.size());
  return text.substr(0, text.find_first_of(stops));
}

// `declaration` is like: x: !tt.ptr<f32> {tt.divisibility = 16 : i32} loc("x"(#loc))
void apply_declaration(std::string_view declaration, ForeignParameter& parameter) {
  static const std::map<std::string_view, std::string> kDtypes = {
      {"bf16", "bf16"}, {"f16", "fp16"}, {"f32", "f32"},         {"i8", "u8"},
      {"i32", "i32"},   {"i64", "i64"},  {"f8E4M3FN", "e4m3fn"}, {"f8E4M3FNUZ", "e4m3fnuz"}};
  const std::string_view type = text_after(declaration, ": ", " ,)");
  parameter.name = declaration.substr(0, declaration.find(':'));
  parameter.multiple_of =
      parse_integer(text_after(declaration, "tt.divisibility = ", " ")).value_or(1);
  parameter.note = "";
  if (type.starts_with("!tt.ptr<")) {
    parameter.role = kPointer;
    const auto dtype = kDtypes.find(text_after(type, "<", ">"));
    if (dtype != kDtypes.end()) parameter.dtype = dtype->second;
    if (declaration.find("tt.pointer_range = 32") != declaration.npos)
      parameter.max_bytes = INT32_MAX;
  } else if (type == "i32" || type == "i64") {
    parameter.role = kInteger;
  } else if (type == "f32") {
    parameter.role = kFloat;
  } else {
    parameter.role = kUnknown;
    parameter.note = sprint("no argument type is Triton's {}; pass an i32, an i64 or an f32", type);
  }
}

// Constexpr arguments, and integers that were 1, are in neither the IR's list nor the kernel's.
std::optional<std::vector<std::string>> read_declarations(const ForeignKernel& kernel) {
  const fs::path file = fs::path(kernel.file).replace_extension(".ttir");
  if (!fs::is_regular_file(file)) return std::nullopt;
  const std::string ir = read_file(file);
  std::vector<std::string> declarations =
      split(text_after(ir, "tt.func public @" + kernel.symbol + "(", "\n"), "%");
  // A path in a location may hold a percent sign too.
  std::erase_if(declarations, [](const std::string& text) {
    const size_t colon = text.find(": ");
    return colon == text.npos || text.find_first_of("\"/ ") < colon;
  });
  return declarations;
}

// Triton ends every kernel's parameters with one from release 3.3, and with two from 3.5. Its JSON
// for AMD says nothing of the first.
size_t count_scratch_pointers(const Json& metadata) {
  if (metadata.contains("profile_scratch_size")) return 2;
  const std::vector<std::string> release = split(metadata.value("triton_version", ""), ".");
  const auto number = [&](size_t i) {
    return i < release.size() ? parse_integer(release[i]).value_or(0) : 0;
  };
  const bool is_from_3_3 = (100 * number(0)) + number(1) >= 303;
  return is_from_3_3 || metadata.contains("global_scratch_size") ? 1 : 0;
}

// Returns how many parameters come before them.
size_t mark_scratch_pointers(size_t count, ForeignKernel& kernel) {
  constexpr std::array kNames = {"global_scratch", "profile_scratch"};
  if (kernel.parameters.size() < count) refuse("it has too few parameters to be Triton's");
  const size_t first = kernel.parameters.size() - count;
  for (size_t i = 0; i < count; ++i) {
    ForeignParameter& parameter = kernel.parameters[first + i];
    if (parameter.role != kPointer) refuse("it does not end with Triton's scratch pointers");
    parameter = {kNames.at(i), kScratch, parameter.offset, parameter.bytes};
  }
  return first;
}

// A kernel that is called against what its compiler assumed gives wrong results.
void assume_the_most(std::span<ForeignParameter> parameters, const ForeignKernel& kernel) {
  print_note(sprint(
      "{}: no .ttir beside it lists its {}, so the draft requires all that Triton may have assumed",
      shown(kernel.file), counted(std::ssize(parameters), "parameter")));
  for (ForeignParameter& parameter : parameters) {
    parameter.multiple_of = 16;
    if (kernel.target.starts_with("gfx")) parameter.max_bytes = INT32_MAX;
  }
}

void apply_metadata(const Json& metadata, ForeignKernel& kernel) {
  if (metadata.value("launch_cooperative_grid", false)) {
    refuse("it needs a cooperative launch, which the runtime does not make");
  }
  if (metadata.value("profile_scratch_size", 0) != 0) {
    refuse("it was built for Triton's profiler; compile it with instrumentation off");
  }
  kernel.threads = int64_t{metadata.at("num_warps").get<int>()} *
                   metadata.at("target").at("warp_size").get<int>();
  kernel.dynamic_shared_bytes = metadata.at("shared").get<int>();
  kernel.cluster_blocks = metadata.value("num_ctas", 1);
  kernel.scratch_bytes_per_block = metadata.value("global_scratch_size", 0);
}

}  // namespace

void add_triton_facts(ForeignKernel& kernel) {
  const fs::path json_file = fs::path(kernel.file).replace_extension(".json");
  if (!fs::is_regular_file(json_file)) return;
  try {
    const Json metadata = Json::parse(read_file(json_file));
    if (!metadata.contains("num_warps")) return;
    if (metadata.at("name") != kernel.symbol) {
      refuse("{} describes {}, not {}; take both files from one folder of Triton's cache",
             shown(json_file), metadata.at("name").dump(), kernel.symbol);
    }
    apply_metadata(metadata, kernel);
    const size_t count = mark_scratch_pointers(count_scratch_pointers(metadata), kernel);
    const std::optional<std::vector<std::string>> declarations = read_declarations(kernel);
    if (!declarations || declarations->size() != count)
      return assume_the_most(std::span(kernel.parameters).first(count), kernel);
    for (size_t i = 0; i < count; ++i) apply_declaration((*declarations)[i], kernel.parameters[i]);
  } catch (const Json::exception& error) {
    refuse("{} is not Triton's metadata: {}", shown(json_file), error.what());
  }
}

}  // namespace pyhip_aot::tools
