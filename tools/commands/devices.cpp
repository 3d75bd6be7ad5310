// `devices`: what --device may name on this machine.
#include "tools/commands/common.h"

namespace pyhip_aot::tools {
namespace {

bool devices_command(const Options& options) {
  Listing listing = {{"device", "name", "target", "cus", "driver"}};
  const auto add = [&](const std::string& name, bool explains_absence) {
    try {
      const runtime::DeviceInfo info = describe_device(name).info;
      listing.rows.push_back(
          {name, info.name, info.target_id, info.cus > 0 ? Cell(info.cus) : Cell(), info.driver});
      return true;
    } catch (const Error& error) {
      if (explains_absence) print_note(sprint("no {}: {}", name, error.what()));
      return false;
    }
  };
  for (const char* kind : {"hip", "cuda"}) {
    for (int ordinal = 0; add(sprint("{}:{}", kind, ordinal), ordinal == 0);) ++ordinal;
  }
  const Catalog catalog = open_catalog(options);
  for (const Target& target : catalog.targets()) {
    if (find_stock_target(target.name) != nullptr && !add("sim:" + target.name, true)) break;
  }
  print_line(listing.render(options.format));
  return true;
}

}  // namespace

void add_devices_command(CommandLine& line) {
  line.add("devices", devices_command, "List the GPUs and simulators at hand").format();
}

}  // namespace pyhip_aot::tools
