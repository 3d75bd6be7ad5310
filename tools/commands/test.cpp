// `test`: runs a package's kernels against their references.
#include "tools/commands/test_run.h"

namespace pyhip_aot::tools {
namespace {

struct TestOptions : Options {
  std::string report;
};

bool test_command(const TestOptions& options) {
  const PackagePointer package = runtime::Package::open(options.package);
  const DeviceDescription device = choose_device(options.device, *package);
  const TestRun run(package, options, device);
  if (!options.report.empty())
    write_file(options.report, run.report(/*lists_passes=*/true).render(Format::kJson) + "\n");
  // A table of hundreds of passes would hide the failures.
  const bool lists_passes = options.format == Format::kJson || options.words.size() > 1;
  print_line(run.report(lists_passes).render(options.format));
  return run.passed();
}

}  // namespace

void add_test_command(CommandLine& line) {
  auto test = line.add("test", test_command, "Check kernels against their CPU references");
  test.package().problem().ops().config().controls().lab().format();
  test.add("--report", test.own.report, "Also write the whole result here, as JSON")
      .writes(kJsonFile);
}

}  // namespace pyhip_aot::tools
