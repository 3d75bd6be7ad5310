#include "tools/package/code_object.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/package/layout.h"
#include "templates/prelude/sim/source/abi.h"
#include "tools/package/bundle.h"
#include "tools/package/elf_file.h"
#include "tools/support/files.h"
#include "tools/support/json_depth.h"

namespace pyhip_aot::tools {
namespace {

using Json = nlohmann::json;

constexpr uint32_t kAmdMetadataNote = 32;

// Attributes in a cubin's .nv.info sections.
constexpr uint8_t kMaxThreads = 0x05;
constexpr uint8_t kParameterBank = 0x0a;
constexpr uint8_t kRequiredThreads = 0x10;
constexpr uint8_t kFrameSize = 0x11;
constexpr uint8_t kParameter = 0x17;
constexpr uint8_t kRegisterCount = 0x2f;
constexpr uint8_t kSizedAttribute = 4;
constexpr int64_t kReservedSharedBytes = 1024;
constexpr uint32_t kFirstToCountReserve = 90;  // in the size of a kernel's shared section

constexpr uint8_t kEntryFunction = 0x10;  // in a cubin symbol's st_other

std::vector<std::string> kernel_symbols(const ElfFile& elf);

[[noreturn]] void refuse_symbol(const ElfFile& elf, const std::string& symbol) {
  const std::vector<std::string> held = kernel_symbols(elf);
  if (held.empty()) refuse("it has no symbol {}", symbol);
  refuse("it has no symbol {} (its kernels are {})", symbol, join(held));
}

uint64_t digest_of(std::string_view instructions) {
  return runtime::checksum(bytes_of(instructions));
}

// Assemblers may leave the target out of the metadata, but never out of the ELF header.
std::string target_in_header(const Elf64_Ehdr& header) {
  static const std::map<uint32_t, std::string> kProcessors = {
      {0x30, "gfx908"},  {0x3f, "gfx90a"},  {0x4c, "gfx942"},  {0x4f, "gfx950"},
      {0x36, "gfx1030"}, {0x41, "gfx1100"}, {0x46, "gfx1101"}, {0x47, "gfx1102"},
      {0x4a, "gfx1151"}, {0x48, "gfx1200"}, {0x4e, "gfx1201"}, {0x49, "gfx1250"}};
  const uint32_t number = header.e_flags & 0xFF;
  const auto known = kProcessors.find(number);
  return known != kProcessors.end() ? known->second : sprint("AMD processor {:#x}", number);
}

// Runs `read` on the metadata of an AMD code object.
template <class Read>
auto with_amd_metadata(const ElfFile& elf, Read read) {
  const std::optional<std::string_view> note = elf.note("AMDGPU", kAmdMetadataNote);
  if (!note) refuse("it has no AMDGPU metadata; assembly needs an .amdgpu_metadata block");
  if (elf.header().e_type != ET_DYN) refuse("it is not linked; run ld.lld -shared on it");
  if (JsonDepthGauge::is_too_deep(*note, Json::input_format_t::msgpack))
    refuse("its AMDGPU metadata nests more than {} deep", kMaxJsonDepth);
  try {
    return read(Json::from_msgpack(*note));
  } catch (const Json::exception& error) {
    refuse("its AMDGPU metadata is malformed ({})", error.what());
  }
}

std::vector<KernelParameter> amd_parameters(const Json& kernel) {
  std::vector<KernelParameter> parameters;
  const Json arguments = kernel.value(".args", Json::array());
  if (arguments.empty() && kernel.at(".kernarg_segment_size") > 0) {
    refuse(
        "its metadata has no .args, and HIP passes a kernel only the arguments that they list; "
        "add them and assemble it again");
  }
  for (const Json& argument : arguments) {
    const std::string kind = argument.at(".value_kind");
    if (kind.starts_with("hidden_")) continue;
    parameters.push_back({.name = argument.value(".name", ""),
                          .offset = argument.at(".offset").get<int>(),
                          .bytes = argument.at(".size").get<int>(),
                          .is_pointer = kind == "global_buffer",
                          .is_const = argument.value(".is_const", false) ||
                                      argument.value(".actual_access", "") == "read_only"});
  }
  return parameters;
}

void set_parameters(KernelFacts& facts, std::vector<KernelParameter> parameters) {
  std::ranges::sort(parameters, {}, &KernelParameter::offset);
  for (const KernelParameter& parameter : parameters) {
    if (parameter.offset < 0 || parameter.bytes < 0) refuse("it is truncated or malformed");
    facts.argument_bytes = std::max(facts.argument_bytes, parameter.offset + parameter.bytes);
  }
  facts.parameters = std::move(parameters);
}

KernelFacts inspect_amd(const ElfFile& elf, const std::string& symbol) {
  return with_amd_metadata(elf, [&](const Json& metadata) {
    for (const Json& kernel : metadata.at("amdhsa.kernels")) {
      if (kernel.at(".name") != symbol || !elf.symbol(kernel.at(".symbol").get<std::string>()))
        continue;
      KernelFacts facts = {.target = target_after_triple(metadata.value("amdhsa.target", "")),
                           .threads = kernel.at(".max_flat_workgroup_size"),
                           .static_shared_bytes = kernel.at(".group_segment_fixed_size"),
                           .registers = kernel.at(".vgpr_count"),
                           .spills = int64_t{kernel.value(".vgpr_spill_count", 0)} +
                                     kernel.value(".sgpr_spill_count", 0),
                           .scratch_bytes = kernel.at(".private_segment_fixed_size"),
                           .digest = digest_of(elf.contents(".text")),
                           .code_object_version = elf.header().e_ident[EI_ABIVERSION] + 2};
      if (facts.target.empty()) facts.target = target_in_header(elf.header());
      if (kernel.contains(".reqd_workgroup_size")) {
        facts.required_block = kernel.at(".reqd_workgroup_size").get<std::array<uint32_t, 3>>();
      }
      set_parameters(facts, amd_parameters(kernel));
      return facts;
    }
    refuse_symbol(elf, symbol);
  });
}

KernelFacts inspect_bundle(std::string_view bundle, const std::string& symbol) {
  const BundleEntry entry = unbundle(bundle).front();
  KernelFacts facts = inspect_amd(ElfFile(entry.code), symbol);
  if (facts.target != entry.target)
    refuse("its bundle says target {}, but holds code for {}", entry.target, facts.target);
  return facts;
}

template <class Visit>
void for_each_attribute(std::string_view info, Visit visit) {
  for (uint64_t at = 0; at < info.size();) {
    const auto [form, attribute] = read_at<std::array<uint8_t, 2>>(info, at);
    const uint16_t size = form == kSizedAttribute ? read_at<uint16_t>(info, at + 2) : 0;
    if (size > 0) visit(attribute, slice_of(info, at + 4, size));
    at += 4 + size;
  }
}

// A cubin aligns a parameter within the constant bank, where the first may not start at a multiple
// of 64. The driver is given each one's address, so they can lie where a C struct would have them.
std::vector<KernelParameter> as_struct(std::vector<KernelParameter> parameters,
                                       int64_t bank_start) {
  constexpr int64_t kAlignment = 64;
  std::ranges::sort(parameters, {}, &KernelParameter::offset);
  int64_t end = 0;  // in the cubin
  int64_t shift = 0;
  for (KernelParameter& parameter : parameters) {
    const bool may_be_aligned =
        parameter.bytes % kAlignment == 0 && (bank_start + parameter.offset) % kAlignment == 0;
    if (may_be_aligned &&
        (parameter.bytes == runtime::kTensorMapBytes || parameter.offset >= end + 16)) {
      shift = static_cast<int64_t>(runtime::round_up(end + shift, kAlignment)) - parameter.offset;
    }
    end = parameter.offset + parameter.bytes;
    parameter.offset += shift;
  }
  return parameters;
}

KernelFacts inspect_cubin(const ElfFile& elf, const std::string& symbol) {
  const std::optional<ElfFile::Symbol> function = elf.symbol(symbol);
  if (!function) refuse_symbol(elf, symbol);
  // The architecture moved up a byte in version 8 of the format.
  const uint32_t flags = elf.header().e_flags;
  const uint32_t capability =
      (elf.header().e_ident[EI_ABIVERSION] >= 8 ? flags >> 8 : flags) & 0xFF;
  KernelFacts facts = {.target = sprint("sm_{}", capability),
                       .digest = digest_of(elf.contents(".text." + symbol))};
  if (const std::optional<ElfFile::Symbol> size = elf.symbol(symbol + "_shared_bytes"))
    facts.dynamic_shared_bytes = read_at<uint32_t>(elf.contents(*size), 0);
  if (const Elf64_Shdr* shared = elf.section(".nv.shared." + symbol)) {
    const auto size = static_cast<int64_t>(shared->sh_size);
    const bool counts_reserve = capability >= kFirstToCountReserve && size >= kReservedSharedBytes;
    facts.static_shared_bytes = counts_reserve ? size - kReservedSharedBytes : size;
  }
  std::vector<KernelParameter> parameters;
  int64_t bank_start = 0;
  for_each_attribute(elf.contents(".nv.info." + symbol), [&](uint8_t attribute,
                                                             std::string_view value) {
    using Extent = std::array<uint32_t, 3>;
    if (attribute == kMaxThreads) {
      const auto [x, y, z] = read_at<Extent>(value, 0);
      facts.threads = x * y * z;
    } else if (attribute == kRequiredThreads) {
      facts.required_block = read_at<Extent>(value, 0);
    } else if (attribute == kParameterBank) {
      bank_start = read_at<uint16_t>(value, 4);
    } else if (attribute == kParameter) {
      parameters.push_back({"", read_at<uint16_t>(value, 6), read_at<uint32_t>(value, 8) >> 18});
    }
  });
  set_parameters(facts, as_struct(std::move(parameters), bank_start));
  for_each_attribute(elf.contents(".nv.info"), [&](uint8_t attribute, std::string_view value) {
    if (attribute != kRegisterCount && attribute != kFrameSize) return;
    const auto [owner, number] = read_at<std::array<uint32_t, 2>>(value, 0);
    if (owner == function->index)
      (attribute == kFrameSize ? facts.scratch_bytes : facts.registers) = number;
  });
  facts.spills = facts.scratch_bytes / 4;  // a cubin tells only the size of the stack frame
  return facts;
}

KernelFacts inspect_simulator_library(const ElfFile& elf, const std::string& symbol) {
  const bool is_source = elf.symbol(symbol + ".lane").has_value();
  const auto function = elf.symbol(is_source ? symbol + ".lane" : symbol);
  const auto description = elf.symbol(symbol + (is_source ? ".info" : "_info"));
  if (!function || !description) refuse_symbol(elf, symbol);
  const auto info = read_at<sim_abi::KernelInfo>(elf.contents(*description), 0);
  KernelFacts facts = {
      .target = std::string(info.target, strnlen(info.target, sizeof(info.target))),
      .argument_bytes = info.argument_bytes,
      .threads = info.threads,
      .static_shared_bytes = info.shared_bytes,
      .digest = digest_of(is_source ? elf.contents(".text") : elf.contents(*function))};
  const auto list = elf.symbol(symbol + ".parameters");
  const std::string_view bytes = list ? elf.contents(*list) : "";
  for (size_t at = 0; at + sizeof(sim_abi::Parameter) <= bytes.size();
       at += sizeof(sim_abi::Parameter)) {
    const auto parameter = read_at<sim_abi::Parameter>(bytes, at);
    facts.parameters.push_back({"", parameter.offset, parameter.bytes});
    if (parameter.is_pointer != 0) facts.parameters.back().is_pointer = true;
  }
  return facts;
}

std::vector<std::string> kernel_symbols(const ElfFile& elf) {
  std::vector<std::string> symbols;
  if (elf.header().e_machine == EM_AMDGPU) {
    with_amd_metadata(elf, [&](const Json& metadata) {
      for (const Json& kernel : metadata.at("amdhsa.kernels"))
        symbols.push_back(kernel.at(".name"));
    });
  } else if (elf.header().e_machine == EM_CUDA) {
    for (std::string_view name : elf.section_names()) {
      if (!name.starts_with(".text.")) continue;
      name.remove_prefix(std::string_view(".text.").size());
      const std::optional<ElfFile::Symbol> function = elf.symbol(name);
      if (function && (function->entry.st_other & kEntryFunction) != 0) symbols.emplace_back(name);
    }
  }
  return symbols;
}

}  // namespace

std::vector<std::string> kernel_symbols(std::string_view code) {
  return kernel_symbols(ElfFile(code));
}

KernelFacts inspect_kernel(std::string_view code, const std::string& symbol) {
  if (is_bundle(code)) return inspect_bundle(code, symbol);
  const ElfFile elf(code);
  if (elf.header().e_machine == EM_AMDGPU) return inspect_amd(elf, symbol);
  if (elf.header().e_machine == EM_CUDA) return inspect_cubin(elf, symbol);
  return inspect_simulator_library(elf, symbol);
}

std::string_view extension_for(std::string_view code) {
  const int machine = is_bundle(code) ? EM_AMDGPU : ElfFile(code).header().e_machine;
  if (machine == EM_AMDGPU) return ".hsaco";
  return machine == EM_CUDA ? ".cubin" : ".so";
}

}  // namespace pyhip_aot::tools
