// What several commands make of their options.
#pragma once

#include <memory>
#include <vector>

#include "runtime/device.h"
#include "tools/build/builder.h"
#include "tools/check/lab.h"
#include "tools/commands/commands.h"

namespace pyhip_aot::tools {

using PackagePointer = std::shared_ptr<const runtime::Package>;

// Those that --target and --op leave. A name that the package lacks is an error.
std::vector<runtime::Section> chosen_sections(const PackagePointer& package,
                                              const Options& options);

// Calls visit(kernel, code) for each kernel. Neighbours mostly share a frame.
template <class Visit>
void for_each_kernel(const runtime::Section& section, Visit visit) {
  runtime::Buffer plain;
  std::optional<uint32_t> unpacked;
  for (const format::Kernel* kernel : *section.index().kernels()) {
    const format::Image& image = *section.index().images()->Get(kernel->image());
    if (unpacked != image.frame()) plain = section.unpack_frame(unpacked.emplace(image.frame()));
    visit(*kernel, text_of(plain.bytes()).substr(image.offset(), image.bytes()));
  }
}

// With the controls that the options set.
std::unique_ptr<runtime::Device> open_device(const PackagePointer& package,
                                             const std::string& device, const Options& options);

// A device that selects as `device` would, but opens no driver.
std::unique_ptr<runtime::Device> open_stand_in(const PackagePointer& package,
                                               const DeviceDescription& device, Options options);

// `words` are OP and then key=value pairs. Bad ones are usage errors.
runtime::Problem parse_problem(const runtime::ProblemType& type,
                               const std::vector<std::string>& words);

// The op of the PROBLEM, else those of --op, else `all`.
std::vector<std::string> chosen_ops(const Options& options, const std::vector<std::string>& all);
std::vector<std::string> ops_for(const runtime::Package& package, std::string_view target);

std::string_view name_of(pyhip_aot_match match);

// --db, else ./tuning_db, else the stock tables.
fs::path tuning_db(const Options& options);
// --db, else ./tuning_db: the stock tables of an installed tool are never changed.
fs::path writable_tuning_db(const Options& options);
Catalog open_catalog(const Options& options);
BuildSettings build_settings(const Options& options, const fs::path& default_work_dir);
// With no --work-dir, the work goes to a folder of the cache, one for each `db` and purpose.
BuildSettings cached_build_settings(const Options& options, const fs::path& db,
                                    const std::string& purpose);
LabSettings lab_settings(const Options& options, const DeviceDescription& device);

// For a --budget such as 10m; an empty one never ends.
Clock::time_point deadline_after(const std::string& budget);

// The target that serves a GPU, which messages call `device`. It must be among any of --target.
Target target_of(const std::string& device, const std::string& target_id, const Options& options,
                 const Catalog& catalog);

std::string parameters_text(const Config& config);  // name=value...

}  // namespace pyhip_aot::tools
