#include "tools/build/left_out.h"

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// The first error of the compiler or the linker, with paths as the manifest has them.
std::string first_error(const std::string& log, const PlannedTarget& plan) {
  for (std::string line : split(log, "\n")) {
    if (const size_t at = line.find("undefined reference"); at != line.npos) return line.substr(at);
    if (line.find("error: ") == line.npos) continue;
    for (const std::string& folder : plan.templates) {
      if (line.starts_with(folder + "/")) line.erase(0, folder.size() + 1);
    }
    const bool is_assembly =
        line.find(" asm") != line.npos || log.find("instantiated into assembly") != log.npos;
    return is_assembly ? "inline assembly cannot be simulated: " + line : line;
  }
  return "the compiler failed";
}

}  // namespace

bool LeftOut::add_failures(const PlannedTarget& plan) {
  const size_t before = failures_.size();
  for (const PlannedOp& op : plan.ops) {
    for (const PlannedKernel& kernel : op.kernels) {
      if (kernel.form != KernelForm::kSource || fs::exists(plan.folder / kernel.object)) continue;
      const fs::path log = plan.folder / (kernel.source + ".log");
      failures_.try_emplace({plan.name, kernel.header, kernel.symbol},
                            sprint("{} (see {})", first_error(read_file(log), plan), shown(log)));
    }
  }
  return failures_.size() > before;
}

std::string LeftOut::reason_for(const KernelSpec& kernel, const Target& target) const {
  if (kernel.form == KernelForm::kAssembly) return kernel.source + " is assembly";
  if (kernel.form == KernelForm::kReady) return kernel.source + " is compiled code";
  const auto failure = failures_.find({target.name, kernel.source, kernel.symbol});
  return failure != failures_.end() ? failure->second : "";
}

std::map<std::string, std::string> LeftOut::variants_of(Catalog& catalog, const std::string& op,
                                                        const Target& target) const {
  std::map<std::string, std::string> variants;
  if (target.toolchain != Toolchain::kSimulator) return variants;
  const Manifest& manifest = catalog.op(op);
  for (const VariantSpec& variant : manifest.variants) {
    for (const StepSpec& step : variant.steps) {
      if (step.kernel.empty() || !target.is_among(variant.targets)) continue;
      const std::string reason = at_place(
          step.where, [&] { return reason_for(catalog.kernel(manifest, step.kernel), target); });
      if (!reason.empty()) variants.try_emplace(variant.name, reason);
    }
  }
  return variants;
}

}  // namespace pyhip_aot::tools
