#include "tools/pack/pack.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/pack/plan_check.h"
#include "tools/pack/sources.h"
#include "tools/package/bundle.h"
#include "tools/package/frame_writer.h"
#include "tools/package/package_writer.h"

namespace pyhip_aot::tools {
namespace {

void record(const KernelFacts& facts, const PlannedKernel& plan, format::KernelT& kernel) {
  kernel.threads = plan.threads;
  kernel.argument_bytes = facts.argument_bytes;
  kernel.static_shared_bytes = facts.static_shared_bytes;
  kernel.dynamic_shared_bytes =
      plan.derives_shared_bytes ? facts.dynamic_shared_bytes : plan.dynamic_shared_bytes;
  kernel.registers = facts.registers;
  kernel.spills = facts.spills;
  kernel.scratch_bytes = facts.scratch_bytes;
  kernel.digest = facts.digest;
  if (plan.form == KernelForm::kTemplate) return;
  kernel.symbol = plan.symbol;
  for (const KernelParameter& parameter : facts.parameters) {
    kernel.parameter_offsets.push_back(parameter.offset);
  }
}

// Of any bundle but a template's, only the target's code is kept: it may hold other targets', and
// older drivers cannot read a compressed one.
std::string read_image(const PlannedKernel& kernel, const PlannedTarget& target) {
  std::string file = read_file(target.folder / kernel.image);
  if (kernel.form == KernelForm::kTemplate) return file;
  return code_for(file, target.name);
}

void record_compilers(const PlannedOp& op, const PlannedTarget& target, format::ProvenanceT& out) {
  std::set<std::string> versions;
  std::set<std::string> flags;
  for (const PlannedKernel& kernel : op.kernels) {
    versions.insert(target.recipe_of(kernel).version);
    if (kernel.form != KernelForm::kReady) flags.insert(join(target.recipe_of(kernel).flags, " "));
  }
  out.compiler = join({versions.begin(), versions.end()}, "; ");
  out.flags = join({flags.begin(), flags.end()}, "; ");
}

format::IndexT read_draft(const PlannedOp& op, const fs::path& folder) {
  const std::string bytes = read_file(folder / op.index);
  format::IndexT index;
  if (flatbuffers::Verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size())
          .VerifyBuffer<format::Index>()) {
    flatbuffers::GetRoot<format::Index>(bytes.data())->UnPackTo(&index);
  }
  const auto is_same = [](const auto& drafted, const PlannedKernel& k) {
    return drafted->name == k.name;
  };
  if (!index.provenance || !std::ranges::equal(index.kernels, op.kernels, is_same)) {
    refuse("{} does not belong to the plan beside it; plan again", shown(folder / op.index));
  }
  return index;
}

// Of the contents, and not the paths, of every file that the op's kernels were compiled from.
std::set<uint64_t> source_checksums(const PlannedOp& op, const PlannedTarget& target) {
  std::set<std::string> files;
  for (const PlannedKernel& kernel : op.kernels) {
    for (const std::string& file : sources_of(kernel, target)) files.insert(file);
  }
  std::set<uint64_t> checksums;
  for (const std::string& file : files) {
    if (fs::is_regular_file(target.folder / file))
      checksums.insert(runtime::checksum(bytes_of(read_file(target.folder / file))));
  }
  return checksums;
}

// If the file has a sound section for the op.
void reuse_frames(const fs::path& file, const std::string& target, const std::string& op,
                  FrameWriter& frames) {
  Faults().attempt("", [&] {
    const auto package = runtime::Package::open(file);
    frames.reuse({package, package->entry(target, op)});
  });
}

void pack_kernels(const PlannedOp& op, const PlannedTarget& target, format::IndexT& index,
                  FrameWriter& frames, Faults& faults) {
  std::map<std::string, uint32_t> image_at;
  std::string last_read;  // neighbours may share a code object, as all of a simulator op's do
  std::string image;
  for (const size_t i : packing_order(index)) {
    const PlannedKernel& kernel = op.kernels[i];
    try {
      if (kernel.image != last_read) image = read_image(kernel, target);
      last_read = kernel.image;
      const auto [known, is_new] = image_at.try_emplace(kernel.image);
      if (is_new) known->second = frames.add(image);
      index.kernels[i]->image = known->second;
      const KernelFacts facts = inspect_kernel(image, kernel.symbol);
      check_against_plan(facts, kernel, op, target);
      record(facts, kernel, *index.kernels[i]);
    } catch (const Error& error) {
      faults.add(sprint("{} is refused: {}", shown(target.folder / kernel.image), error.what()));
    }
  }
}

}  // namespace

std::string pack_target(const fs::path& plan_file, const fs::path& earlier) {
  const PlannedTarget target = read_plan(plan_file);
  std::vector<SectionBytes> sections;
  Faults faults;
  for (const PlannedOp& op : target.ops) {
    format::IndexT index = read_draft(op, target.folder);
    record_compilers(op, target, *index.provenance);
    record_sources(source_checksums(op, target), *index.provenance);
    FrameWriter frames(index);
    reuse_frames(earlier, target.name, op.name, frames);
    pack_kernels(op, target, index, frames, faults);
    const std::string code = frames.finish();
    sections.push_back(make_section(target.name, op.name, index, code));
  }
  if (!faults.all().empty()) faults.add("make the kernel and its manifest agree, and build again");
  faults.throw_if_any();
  return make_package(std::move(sections));
}

}  // namespace pyhip_aot::tools
