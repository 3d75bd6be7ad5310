#include "tools/pack/pack.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/pack/bundle.h"
#include "tools/pack/package_writer.h"
#include "tools/pack/plan_check.h"

namespace pyhip_aot::tools {
namespace {

void record(const KernelFacts& facts, const PlannedKernel& plan, format::KernelT& kernel) {
  kernel.threads = plan.threads;
  kernel.argument_bytes = facts.argument_bytes;
  kernel.static_shared_bytes = facts.static_shared_bytes;
  kernel.dynamic_shared_bytes = plan.dynamic_shared_bytes;
  kernel.registers = facts.registers;
  kernel.spills = facts.spills;
  kernel.scratch_bytes = facts.scratch_bytes;
  kernel.digest = facts.digest;
  if (plan.is_template) return;
  kernel.symbol = plan.symbol;
  for (const KernelParameter& parameter : facts.parameters) {
    kernel.parameter_offsets.push_back(parameter.offset);
  }
}

// Of any bundle but a template's, only the target's code is kept: it may hold other targets', and
// older drivers cannot read a compressed one.
std::string read_image(const PlannedKernel& kernel, const std::string& target) {
  std::string file = read_file(kernel.image);
  if (kernel.is_template) return file;
  return code_for(file, target);
}

std::string distinct(const PlannedOp& op, std::string PlannedKernel::* field) {
  std::set<std::string> values;
  for (const PlannedKernel& kernel : op.kernels) values.insert(kernel.*field);
  values.erase("");
  return join({values.begin(), values.end()}, "; ");
}

format::IndexT read_draft(const PlannedOp& op) {
  const std::string bytes = read_file(op.draft_index);
  format::IndexT index;
  if (flatbuffers::Verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size())
          .VerifyBuffer<format::Index>()) {
    flatbuffers::GetRoot<format::Index>(bytes.data())->UnPackTo(&index);
  }
  const auto is_same = [](const auto& drafted, const PlannedKernel& k) {
    return drafted->name == k.name;
  };
  if (!index.provenance || !std::ranges::equal(index.kernels, op.kernels, is_same)) {
    refuse("{} does not belong to the plan beside it; plan again", shown(op.draft_index));
  }
  return index;
}

// Of the contents, and not the paths, of every file that the op's kernels were compiled from.
std::set<uint64_t> source_checksums(const PlannedOp& op, const fs::path& folder) {
  std::set<std::string> files;
  for (const PlannedKernel& kernel : op.kernels) {
    if (!kernel.origin.empty()) files.insert(kernel.origin);
    const fs::path depfile = kernel.source.string() + ".d";
    if (!fs::exists(depfile)) continue;
    for (const std::string& word : split(read_file(depfile), " \\\n")) {
      if (!word.ends_with(':') && fs::is_regular_file(folder / word) &&
          folder / word != kernel.image)
        files.insert(word);
    }
  }
  std::set<uint64_t> checksums;
  for (const std::string& file : files)
    checksums.insert(runtime::checksum(bytes_of(read_file(folder / file))));
  return checksums;
}

}  // namespace

std::string pack_target(const fs::path& plan_file) {
  const PlannedTarget target = read_plan(plan_file);
  std::vector<SectionBytes> sections;
  Faults faults;
  for (const PlannedOp& op : target.ops) {
    format::IndexT index = read_draft(op);
    index.provenance->compiler = distinct(op, &PlannedKernel::compiler);
    index.provenance->flags = distinct(op, &PlannedKernel::flags);
    record_sources(source_checksums(op, plan_file.parent_path()), *index.provenance);
    std::vector<std::string> images;
    std::map<fs::path, size_t> image_at;
    for (size_t i = 0; i < op.kernels.size(); ++i) {
      const PlannedKernel& kernel = op.kernels[i];
      faults.attempt(sprint("{} is refused", shown(kernel.image)), [&] {
        if (!image_at.contains(kernel.image)) {
          images.push_back(read_image(kernel, target.name));
          image_at[kernel.image] = images.size() - 1;
        }
        index.kernels[i]->image = image_at[kernel.image];
        const KernelFacts facts = inspect_kernel(images[image_at[kernel.image]], kernel.symbol);
        check_against_plan(facts, kernel, target);
        record(facts, kernel, *index.kernels[i]);
      });
    }
    sections.push_back(make_section(target.name, op.name, index, images));
  }
  if (!faults.all().empty()) faults.add("make the kernel and its manifest agree, and build again");
  faults.throw_if_any();
  return make_package(std::move(sections));
}

}  // namespace pyhip_aot::tools
