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
    if (declaration.find("tt.pointer_range = 32") != declaration.npos) {
      parameter.note = "Triton assumed under 2 GiB: give the dimensions a max";
    }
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
void read_signature(const fs::path& ir_file, size_t count, ForeignKernel& kernel) {
  const std::string ir = read_text_file(ir_file);
  const std::vector<std::string> declarations =
      split(text_after(ir, "tt.func public @" + kernel.symbol + "(", "\n"), "%");
  if (declarations.size() != count) {
    print_note(sprint("{}: ignored, since it lists {} parameters and the code has {}",
                      shown(ir_file), declarations.size(), count));
    return;
  }
  for (size_t i = 0; i < count; ++i) apply_declaration(declarations[i], kernel.parameters[i]);
}

// Triton ends every kernel's parameters with these. Returns how many come before them.
size_t mark_scratch_pointers(const Json& metadata, ForeignKernel& kernel) {
  std::vector<std::string> names;
  const bool has_profile = metadata.contains("profile_scratch_size");
  // Its AMD kernels take the first too, though their JSON has no size for it.
  if (has_profile || metadata.contains("global_scratch_size")) names.emplace_back("global_scratch");
  if (has_profile) names.emplace_back("profile_scratch");
  if (kernel.parameters.size() < names.size()) refuse("it has too few parameters to be Triton's");
  const size_t first = kernel.parameters.size() - names.size();
  for (size_t i = 0; i < names.size(); ++i) {
    ForeignParameter& parameter = kernel.parameters[first + i];
    if (parameter.role != kPointer) refuse("it does not end with Triton's scratch pointers");
    parameter = {names[i], kScratch, parameter.offset, parameter.bytes};
  }
  return first;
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
    const Json metadata = Json::parse(read_text_file(json_file));
    if (!metadata.contains("num_warps")) return;
    if (metadata.at("name") != kernel.symbol) {
      refuse("{} describes {}, not {}; take both files from one folder of Triton's cache",
             shown(json_file), metadata.at("name").dump(), kernel.symbol);
    }
    apply_metadata(metadata, kernel);
    const size_t count = mark_scratch_pointers(metadata, kernel);
    const fs::path ir_file = fs::path(kernel.file).replace_extension(".ttir");
    if (fs::is_regular_file(ir_file)) return read_signature(ir_file, count, kernel);
    print_note(sprint("there is no {}, so the draft lacks the alignments that Triton assumed",
                      shown(ir_file)));
  } catch (const Json::exception& error) {
    refuse("{} is not Triton's metadata: {}", shown(json_file), error.what());
  }
}

}  // namespace pyhip_aot::tools
