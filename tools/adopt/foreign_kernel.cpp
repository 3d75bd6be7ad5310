#include "tools/adopt/foreign_kernel.h"

#include <algorithm>

#include "tools/adopt/triton.h"
#include "tools/pack/plan_check.h"
#include "tools/package/bundle.h"

namespace pyhip_aot::tools {
namespace {

using enum ForeignParameter::Role;

// AITER's assembly kernels keep their parameters 16 bytes apart with ones named "pad".
bool names_padding(const std::string& name) {
  const std::vector<std::string> words = split(lower(name), "_0123456789");
  return words.size() == 1 && (words[0] == "pad" || words[0] == "padding");
}

ForeignParameter guess_role(const KernelParameter& known) {
  ForeignParameter parameter = {known.name, kInteger, known.offset, known.bytes, known.is_const};
  if (names_padding(known.name) && !known.is_pointer.value_or(false)) {
    parameter.role = kZeros;
  } else if (known.bytes == 4) {
    parameter.note = "or an f32, with a scalar in place of the dimension";
  } else if (known.bytes != 8) {
    parameter.role = kUnknown;
    parameter.note =
        sprint("{} bytes: a tensor_map has 128; for a struct, list its fields", known.bytes);
  } else if (known.is_pointer.value_or(true)) {
    parameter.role = kPointer;
    if (!known.is_pointer) parameter.note = "or an i64, with a dimension in place of the tensor";
  }
  return parameter;
}

ForeignKernel describe(const KernelFacts& facts) {
  ForeignKernel kernel;
  kernel.most_threads = facts.threads;
  if (facts.required_block) {
    const auto [x, y, z] = *facts.required_block;
    if (y != 1 || z != 1) {
      refuse("it needs blocks of {} x {} x {} threads, and a launch's have one axis", x, y, z);
    }
    kernel.threads = x;
  }
  for (const KernelParameter& parameter : facts.parameters) {
    kernel.parameters.push_back(guess_role(parameter));
  }
  return kernel;
}

}  // namespace

std::vector<ForeignKernel> read_foreign_kernels(const fs::path& file, const Catalog& catalog,
                                                const std::vector<std::string>& symbols) {
  const std::string bytes = read_file(file);
  std::vector<std::string> processors;
  for (const BundleEntry& entry :
       is_bundle(bytes) ? unbundle(bytes) : std::vector<BundleEntry>(1)) {
    const std::string processor(processor_of(entry.target));
    if (!contains(processors, processor)) processors.push_back(processor);
  }
  std::vector<ForeignKernel> kernels;
  for (const std::string& processor : processors) {
    const std::string code = code_for(bytes, processor);
    const std::vector<std::string> held = kernel_symbols(code);
    if (held.empty()) refuse("it holds no GPU kernel; give a .hsaco, a .co or a .cubin");
    for (const std::string& symbol : held) {
      if (!symbols.empty() && !contains(symbols, symbol)) continue;
      const KernelFacts facts = inspect_kernel(code, symbol);
      const auto target = std::ranges::find_if(
          catalog.targets(), [&](const Target& t) { return is_code_for(facts.target, t.name); });
      if (target == catalog.targets().end()) {
        print_note(sprint("{}: skipping its code for {}, which is not a target (they are {})",
                          shown(file), facts.target, names_of(catalog.targets())));
        break;
      }
      ForeignKernel& kernel = kernels.emplace_back(describe(facts));
      kernel.file = file;
      kernel.code = code;
      kernel.symbol = symbol;
      kernel.target = target->name;
      add_triton_facts(kernel);
    }
  }
  return kernels;
}

}  // namespace pyhip_aot::tools
