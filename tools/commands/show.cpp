// `show`: a variant and its kernels with their bases' keys filled in, and where each came from.
#include "tools/commands/common.h"
#include "tools/manifest/flattened.h"

namespace pyhip_aot::tools {
namespace {

struct ShowOptions : Options {
  std::string op;
  std::string variant;
};

bool show_command(const ShowOptions& options) {
  Catalog catalog = open_catalog(options);
  const Manifest& manifest = catalog.op(options.op);
  if (!options.variant.empty() && find_named(manifest.variants, options.variant) == nullptr) {
    refuse("{} has no variant {} (it has {})", manifest.name, options.variant,
           names_of(manifest.variants));
  }
  std::vector<const KernelSpec*> kernels;
  for (const VariantSpec& variant : manifest.variants) {
    if (!options.variant.empty() && variant.name != options.variant) continue;
    print_line(spell_flattened(variant));
    for (const StepSpec& step : variant.steps) {
      if (step.kernel.empty()) continue;
      const KernelSpec* kernel = &catalog.kernel(manifest, step.kernel);
      if (!contains(kernels, kernel)) kernels.push_back(kernel);
    }
  }
  for (const KernelSpec* kernel : kernels) print_line(spell_flattened(*kernel));
  return true;
}

}  // namespace

void add_show_command(CommandLine& line) {
  auto show = line.add("show", show_command, "Print a manifest's variant with its bases filled in");
  show.add("OP", show.own.op, "An op, such as gemm").required();
  show.add("VARIANT", show.own.variant, "One of its variants [all]");
  show.add("--templates", show.own.templates, "A folder of ops, searched before the stock one");
}

}  // namespace pyhip_aot::tools
