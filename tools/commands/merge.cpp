// `merge`: one package from several.
#include "tools/package/merge.h"

#include "tools/commands/common.h"

namespace pyhip_aot::tools {
namespace {

struct MergeOptions : Options {
  MergeRules rules;
};

// `merge -o *.pkg`, with the output's name forgotten, would write over the first of the inputs.
void check_output_is_no_input(const MergeOptions& options,
                              std::span<const runtime::Section> inputs) {
  PackagePointer old;
  Faults().attempt("", [&] { old = runtime::Package::open(options.output); });
  if (!old || !options.output_comes_first) return;
  const auto is_kept = [&](const runtime::Section& section) {
    return holds_rows_of(inputs, section);
  };
  if (options.words.size() > 1 && std::ranges::all_of(chosen_sections(old, options), is_kept))
    return;
  throw UsageError(sprint(
      "-o {} looks like an input, and what it holds would be lost; to replace it, put -o last",
      options.output));
}

bool merge_command(const MergeOptions& options) {
  std::vector<runtime::Section> inputs;
  for (const std::string& path : options.words)
    std::ranges::move(chosen_sections(runtime::Package::open(path), options),
                      std::back_inserter(inputs));
  check_output_is_no_input(options, inputs);
  print_line(write_package(options.output, merge_sections(inputs, options.rules)));
  return true;
}

}  // namespace

void add_merge_command(CommandLine& line) {
  auto merge = line.add("merge", merge_command, "Join packages into one");
  merge.add("PKG", merge.own.words, "The .pkg files").required().output("The package to write");
  merge.add("--override", merge.own.rules.overrides, "Where packages conflict, take the later one");
  merge.add("--partial", merge.own.rules.is_partial, "Allow some shards of a build to be missing");
}

}  // namespace pyhip_aot::tools
