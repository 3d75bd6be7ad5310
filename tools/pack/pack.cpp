#include "tools/pack/pack.h"

#include <algorithm>
#include <set>

#include "tools/pack/code_object.h"
#include "tools/pack/package_writer.h"
#include "tools/plan/plan_file.h"

namespace pyhip_aot::tools {
namespace {

void check_against_plan(const KernelFacts& facts, const PlannedKernel& plan,
                        const std::string& target) {
  // A cubin's header does not tell sm_90a from sm_90.
  if (facts.target != target &&
      !(facts.target.starts_with("sm_") && facts.target + "a" == target)) {
    refuse("its target is {}, but the plan's is {}", facts.target, target);
  }
  const auto expect = [](std::string_view what, int64_t found, int64_t planned,
                         std::string_view unit) {
    if (found != planned)
      refuse("its {} is {} {}, but the plan's is {}", what, found, unit, planned);
  };
  expect("argument size", facts.argument_bytes, plan.argument_bytes, "bytes");
  expect("static LDS (shared memory)", facts.static_shared_bytes, plan.static_shared_bytes,
         "bytes");
  expect("block size", facts.threads, plan.threads, "threads");
}

void record(const KernelFacts& facts, const PlannedKernel& plan, format::KernelT& kernel) {
  kernel.threads = plan.threads;
  kernel.argument_bytes = plan.argument_bytes;
  kernel.static_shared_bytes = plan.static_shared_bytes;
  kernel.dynamic_shared_bytes = plan.dynamic_shared_bytes;
  kernel.registers = facts.registers;
  kernel.spills = facts.spills;
  kernel.scratch_bytes = facts.scratch_bytes;
  kernel.digest = facts.digest;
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
    index.provenance->compiler = target.compiler;
    index.provenance->flags = target.flags;
    record_sources(source_checksums(op, plan_file.parent_path()), *index.provenance);
    std::vector<std::string> images;
    for (size_t i = 0; i < op.kernels.size(); ++i) {
      const PlannedKernel& kernel = op.kernels[i];
      if (i == 0 || kernel.image != op.kernels[i - 1].image)
        images.push_back(read_file(kernel.image));
      index.kernels[i]->image = images.size() - 1;
      faults.attempt(sprint("{} is refused", shown(kernel.image)), [&] {
        const KernelFacts facts = inspect_kernel(images.back(), kernel.name);
        check_against_plan(facts, kernel, target.name);
        record(facts, kernel, *index.kernels[i]);
      });
    }
    sections.push_back(make_section(target.name, op.name, index, images));
  }
  if (!faults.all().empty())
    faults.add("make the template and its manifest agree, and build again");
  faults.throw_if_any();
  return make_package(std::move(sections));
}

}  // namespace pyhip_aot::tools
