#include "tools/pack/code_object.h"

#include <array>
#include <nlohmann/json.hpp>

#include "runtime/package/layout.h"
#include "tools/pack/elf_file.h"
#include "tools/support/files.h"

namespace pyhip_aot::tools {
namespace {

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kAmdTriple = "amdgcn-amd-amdhsa--";
constexpr uint32_t kAmdMetadataNote = 32;
constexpr int kCodeObjectV5 = 3;  // as an ELF ABI version

// Attributes in a cubin's .nv.info sections.
constexpr uint8_t kMaxThreads = 0x05;
constexpr uint8_t kFrameSize = 0x11;
constexpr uint8_t kParameter = 0x17;
constexpr uint8_t kRegisterCount = 0x2f;
constexpr uint8_t kSizedAttribute = 4;
constexpr int64_t kReservedSharedBytes = 1024;

[[noreturn]] void refuse_symbol(const std::string& symbol) {
  refuse("it has no symbol {}", symbol);
}

uint64_t digest_of(std::string_view instructions) {
  return runtime::checksum(bytes_of(instructions));
}

std::string target_after_triple(std::string_view id) {
  const size_t triple = id.find(kAmdTriple);
  return triple == id.npos ? "" : std::string(id.substr(triple + kAmdTriple.size()));
}

KernelFacts inspect_amd(const ElfFile& elf, const std::string& symbol) {
  if (elf.header().e_ident[EI_ABIVERSION] > kCodeObjectV5) {
    refuse(
        "its code object version is {}, which ROCm before 6.3 cannot load; compile with "
        "-mcode-object-version=5",
        elf.header().e_ident[EI_ABIVERSION] + 2);
  }
  const std::optional<std::string_view> note = elf.note("AMDGPU", kAmdMetadataNote);
  if (!note) refuse("it has no AMDGPU metadata");
  try {
    const nlohmann::json metadata = nlohmann::json::from_msgpack(*note);
    for (const nlohmann::json& kernel : metadata.at("amdhsa.kernels")) {
      if (kernel.at(".name") != symbol || !elf.symbol(symbol + ".kd")) continue;
      KernelFacts facts = {
          .target = target_after_triple(metadata.at("amdhsa.target").get<std::string>()),
          .threads = kernel.at(".max_flat_workgroup_size"),
          .static_shared_bytes = kernel.at(".group_segment_fixed_size"),
          .registers = kernel.at(".vgpr_count"),
          .spills =
              int64_t{kernel.value(".vgpr_spill_count", 0)} + kernel.value(".sgpr_spill_count", 0),
          .scratch_bytes = kernel.at(".private_segment_fixed_size"),
          .digest = digest_of(elf.contents(".text"))};
      for (const nlohmann::json& argument : kernel.value(".args", nlohmann::json::array())) {
        if (argument.at(".value_kind").get<std::string>().starts_with("hidden_")) continue;
        facts.argument_bytes =
            int64_t{argument.at(".offset").get<int>()} + argument.at(".size").get<int>();
      }
      return facts;
    }
  } catch (const nlohmann::json::exception& error) {
    refuse("its AMDGPU metadata is malformed ({})", error.what());
  }
  refuse_symbol(symbol);
}

KernelFacts inspect_bundle(std::string_view bundle, const std::string& symbol) {
  uint64_t at = kBundleMagic.size() + sizeof(uint64_t);
  for (auto left = read_at<uint64_t>(bundle, kBundleMagic.size()); left > 0; --left) {
    const auto [offset, size, id_size] = read_at<std::array<uint64_t, 3>>(bundle, at);
    at += 3 * sizeof(uint64_t);
    const std::string target = target_after_triple(slice_of(bundle, at, id_size));
    at += id_size;
    if (target.empty()) continue;
    KernelFacts facts = inspect_amd(ElfFile(slice_of(bundle, offset, size)), symbol);
    if (facts.target != target)
      refuse("its bundle says target {}, but holds code for {}", target, facts.target);
    return facts;
  }
  refuse("its bundle holds no AMD GPU code");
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

KernelFacts inspect_cubin(const ElfFile& elf, const std::string& symbol) {
  const std::optional<ElfFile::Symbol> function = elf.symbol(symbol);
  if (!function) refuse_symbol(symbol);
  // The architecture moved up a byte in version 8 of the format.
  const uint32_t flags = elf.header().e_flags;
  KernelFacts facts = {
      .target =
          sprint("sm_{}", (elf.header().e_ident[EI_ABIVERSION] >= 8 ? flags >> 8 : flags) & 0xFF),
      .digest = digest_of(elf.contents(".text." + symbol))};
  if (const Elf64_Shdr* shared = elf.section(".nv.shared." + symbol)) {
    const auto size = static_cast<int64_t>(shared->sh_size);
    facts.static_shared_bytes = size >= kReservedSharedBytes ? size - kReservedSharedBytes : size;
  }
  for_each_attribute(elf.contents(".nv.info." + symbol),
                     [&](uint8_t attribute, std::string_view value) {
                       if (attribute == kMaxThreads) facts.threads = read_at<uint32_t>(value, 0);
                       if (attribute == kParameter)
                         facts.argument_bytes += read_at<uint32_t>(value, 8) >> 18;
                     });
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
  const std::optional<ElfFile::Symbol> function = elf.symbol(symbol);
  const std::optional<ElfFile::Symbol> description = elf.symbol(symbol + "_info");
  if (!function || !description) refuse_symbol(symbol);
  struct Info {
    uint32_t argument_bytes;
    uint32_t shared_bytes;
    uint32_t threads;
    std::array<char, 20> target;
  };
  const auto info = read_at<Info>(elf.contents(*description), 0);
  return {
      .target = std::string(info.target.data(), strnlen(info.target.data(), info.target.size())),
      .argument_bytes = info.argument_bytes,
      .threads = info.threads,
      .static_shared_bytes = info.shared_bytes,
      .digest = digest_of(elf.contents(*function))};
}

}  // namespace

KernelFacts inspect_kernel(std::string_view code, const std::string& symbol) {
  if (code.starts_with(kBundleMagic)) return inspect_bundle(code, symbol);
  const ElfFile elf(code);
  if (elf.header().e_machine == EM_AMDGPU) return inspect_amd(elf, symbol);
  if (elf.header().e_machine == EM_CUDA) return inspect_cubin(elf, symbol);
  return inspect_simulator_library(elf, symbol);
}

std::string_view extension_for(std::string_view code) {
  const int machine = code.starts_with(kBundleMagic) ? EM_AMDGPU : ElfFile(code).header().e_machine;
  if (machine == EM_AMDGPU) return ".hsaco";
  return machine == EM_CUDA ? ".cubin" : ".so";
}

}  // namespace pyhip_aot::tools
