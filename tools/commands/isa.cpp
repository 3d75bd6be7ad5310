// isa: what can be read from AMD kernels' machine code.
#include <algorithm>

#include "tools/commands/commands.h"
#include "tools/commands/common.h"
#include "tools/isa/hazards.h"
#include "tools/isa/issue_model.h"
#include "tools/package/bundle.h"
#include "tools/package/code_object.h"
#include "tools/package/occupancy.h"
#include "tools/support/installation.h"
#include "tools/support/parallel.h"

namespace pyhip_aot::tools {
namespace {

struct IsaOptions : Options {
  std::string kernel;
  int blocks = 0;
  int threads = 0;
  int shared_bytes = 0;
};

struct AmdKernel {
  std::string name;
  std::string symbol;
  std::string elf;
  const Target* target;
  int64_t threads;  // 0 for as many as the code allows
  int64_t dynamic_shared_bytes;
};

const Target* amd_target(std::string_view name) {
  static const std::vector<Target> kTargets = read_targets(std::array{installation::templates()});
  const Target* target = find_named(kTargets, processor_of(name));
  return target != nullptr && target->family != "nvidia" ? target : nullptr;
}

std::vector<AmdKernel> kernels_in_package(const IsaOptions& options) {
  std::vector<AmdKernel> chosen;
  for (const runtime::Section& section :
       chosen_sections(runtime::Package::open(options.package), options)) {
    const Target* target = amd_target(section.target());
    if (target == nullptr) continue;
    for_each_kernel(section, [&](const format::Kernel& kernel, std::string_view code) {
      const auto* symbol = kernel.symbol() != nullptr ? kernel.symbol() : kernel.name();
      chosen.push_back({kernel.name()->str(), symbol->str(), code_for(code, target->architecture),
                        target, kernel.threads(), kernel.dynamic_shared_bytes()});
    });
  }
  return chosen;
}

std::vector<AmdKernel> kernels_in_code(const std::string& file, const IsaOptions& options) {
  std::vector<AmdKernel> chosen;
  for (const BundleEntry& entry :
       is_bundle(file) ? unbundle(file) : std::vector<BundleEntry>{{"", file}}) {
    for (const std::string& symbol : kernel_symbols(entry.code)) {
      const Target* target = amd_target(inspect_kernel(entry.code, symbol).target);
      if (target != nullptr && (options.targets.empty() || contains(options.targets, target->name)))
        chosen.push_back(
            {symbol, symbol, entry.code, target, options.threads, options.shared_bytes});
    }
  }
  return chosen;
}

std::string longest_waits(const LoopEstimate& estimate) {
  constexpr double kWorthSaying = 0.05;
  std::vector<std::pair<std::string, double>> waits(estimate.waits.begin(), estimate.waits.end());
  std::ranges::stable_sort(waits, std::greater(), [](const auto& wait) { return wait.second; });
  std::vector<std::string> words;
  for (const auto& [cause, share] : waits) {
    if (share >= kWorthSaying) words.push_back(sprint("{} {:.0f}%", cause, 100 * share));
  }
  return join(words);
}

struct Findings {
  std::vector<Cell> row;
  std::vector<std::string> hazards;
};

Findings examine(const AmdKernel& kernel, const Disassembler& disassembler, int most_blocks) {
  const Target& target = *kernel.target;
  const KernelFacts facts = inspect_kernel(kernel.elf, kernel.symbol);
  const int64_t threads = kernel.threads != 0 ? kernel.threads : facts.threads;
  if (threads <= 0 || threads > 1024) refuse("give --threads, from 1 to 1024");
  const int64_t lds_bytes = facts.static_shared_bytes + kernel.dynamic_shared_bytes;
  const int64_t occupancy =
      blocks_that_fit(*describe_capacity(target), threads, facts.registers, lds_bytes);
  if (occupancy == 0) refuse("a block of {} threads does not fit a CU; give --threads", threads);
  const MachineCode code = disassembler.read(kernel.elf, kernel.symbol, target);
  Findings findings = {{target.name, kernel.name, facts.registers, lds_bytes, occupancy},
                       find_hazards(code, target)};
  if (const std::optional<MainLoop> loop = find_main_loop(code)) {
    const int64_t blocks = most_blocks > 0 ? std::min<int64_t>(most_blocks, occupancy) : occupancy;
    const int64_t waves = (threads + target.fact("wave_size") - 1) / target.fact("wave_size");
    const LoopEstimate estimate =
        estimate_loop(*loop, timing_of(target), static_cast<int>(blocks), static_cast<int>(waves));
    findings.row.insert(
        findings.row.end(),
        {estimate.flops, std::llround(estimate.cycles), std::llround(100 * estimate.matrix_use),
         std::llround(bytes_in_flight(*loop, timing_of(target), static_cast<int>(blocks),
                                      static_cast<int>(waves)) /
                      1024),
         longest_waits(estimate)});
  }
  return findings;
}

bool isa_command(const IsaOptions& options) {
  const std::string file = read_file(options.package);
  const bool is_code = is_bundle(file) || file.starts_with("\177ELF");
  std::vector<AmdKernel> chosen = at_place(options.package, [&] {
    return is_code ? kernels_in_code(file, options) : kernels_in_package(options);
  });
  if (chosen.empty())
    refuse("{} has no such code for an AMD target, such as gfx942", options.package);
  std::erase_if(chosen, [&](const AmdKernel& each) {
    return each.name.find(options.kernel) == std::string::npos;
  });
  if (chosen.empty()) refuse("no kernel of {} has {} in its name", options.package, options.kernel);

  const Disassembler disassembler;
  std::vector<Findings> found(chosen.size());
  map_ranges(std::ssize(chosen), 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i)
      found[i] = at_place(chosen[i].name,
                          [&] { return examine(chosen[i], disassembler, options.blocks); });
    return end;
  });
  Listing kernels = {{"target", "kernel", "registers", "lds_bytes", "occupancy", "turn_flops",
                      "estimated_cycles", "matrix_percent", "kib_in_flight", "waves_wait_for"}};
  Listing hazards = {{"target", "kernel", "hazard"}};
  for (Findings& each : found) {
    for (const std::string& hazard : each.hazards)
      hazards.rows.push_back({each.row[0], each.row[1], hazard});
    each.row.resize(kernels.columns.size());
    kernels.rows.push_back(std::move(each.row));
  }
  Report report;
  report.add("kernels", kernels);
  if (!hazards.rows.empty() || options.format == Format::kJson) report.add("hazards", hazards);
  print_line(report.render(options.format));
  return hazards.rows.empty();
}

}  // namespace

void add_isa_command(CommandLine& line) {
  auto isa =
      line.add("isa", isa_command, "Estimate AMD kernels' main loops, and find missing waits");
  isa.add("FILE", isa.own.package, "A .pkg, .hsaco or .co").required().ops().targets().format();
  isa.add("--kernel", isa.own.kernel, "Those with this in their names");
  isa.add("--blocks", isa.own.blocks, "On the CU at once [as many as fit]");
  isa.add("--threads", isa.own.threads,
          "Of a block, for a bare code object [the most that it allows]");
  isa.add("--shared-bytes", isa.own.shared_bytes, "Dynamic LDS, for a bare code object");
}

}  // namespace pyhip_aot::tools
