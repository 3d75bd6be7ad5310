// `adopt`: starts an op from code objects that other compilers made.
#include <algorithm>

#include "tools/adopt/draft.h"
#include "tools/commands/common.h"

namespace pyhip_aot::tools {
namespace {

struct AdoptOptions : Options {
  std::string op;
  std::vector<std::string> symbols;
};

std::vector<ForeignKernel> read_all(const AdoptOptions& options) {
  const Catalog catalog = open_catalog(options);
  std::vector<ForeignKernel> kernels;
  Faults faults;
  for (const std::string& file : options.words) {
    faults.attempt(file, [&] {
      std::ranges::move(read_foreign_kernels(file, catalog, options.symbols),
                        std::back_inserter(kernels));
    });
  }
  faults.throw_if_any();
  for (const std::string& symbol : options.symbols) {
    if (std::ranges::find(kernels, symbol, &ForeignKernel::symbol) == kernels.end()) {
      refuse("no file has a kernel {}; without --symbol, the draft lists them all", symbol);
    }
  }
  if (kernels.empty()) refuse("no file has code for a target; compile for one of those above");
  return kernels;
}

bool adopt_command(const AdoptOptions& options) {
  if (!options.op.empty() && !is_plain_name(options.op)) {
    throw UsageError(sprint(
        "\"{}\" cannot name an op: use lower-case letters, digits and underscores", options.op));
  }
  const std::vector<ForeignKernel> kernels = read_all(options);
  const std::string op =
      options.op.empty() ? plain_name_from(kernels[0].file.stem().string(), "adopted") : options.op;
  const fs::path folder = fs::path(options.output.empty() ? "templates" : options.output) / op;
  const fs::path manifest = folder / "op.toml";
  if (fs::exists(manifest)) {
    refuse("{} exists, and would be lost; remove it, or give another --op", shown(manifest));
  }
  const Draft draft = draft_op(op, kernels);
  for (const auto& [name, code] : draft.code) write_file(folder / name, code);
  write_file(manifest, draft.manifest);
  print_line(sprint("{}: {}; replace each TODO, then build", shown(manifest),
                    counted(std::ssize(kernels), "kernel")));
  return true;
}

}  // namespace

void add_adopt_command(CommandLine& line) {
  auto adopt = line.add("adopt", adopt_command, "Draft an op from other compilers' code objects");
  adopt.add("FILE", adopt.own.words, "A .hsaco, .co or .cubin").required();
  adopt.add("--op", adopt.own.op, "The op's name [that of the first file]");
  adopt.add("--symbol", adopt.own.symbols, "A kernel to take [all]");
  adopt.add("-o,--output", adopt.own.output, "The templates folder to put the op in [templates]");
}

}  // namespace pyhip_aot::tools
