// Commands that look inside a package: info, list, describe, verify and extract.
#include <map>
#include <set>

#include "tools/commands/common.h"
#include "tools/package/code_object.h"
#include "tools/package/occupancy.h"
#include "tools/package/shards.h"

namespace pyhip_aot::tools {
namespace {

struct ListOptions : Options {
  bool lists_configs = false;
};

using runtime::Section;
using runtime::view;

template <class List>
std::vector<std::string> strings_of(const List& list) {
  std::vector<std::string> strings;
  for (const flatbuffers::String* item : list) strings.push_back(item->str());
  return strings;
}

void add_kernels(const Section& section, Listing& listing) {
  const format::Index& index = section.index();
  for (const format::Kernel* kernel : *index.kernels()) {
    listing.rows.push_back({section.target(), section.op(), view(kernel->name()), kernel->threads(),
                            kernel->registers(),
                            kernel->static_shared_bytes() + kernel->dynamic_shared_bytes(),
                            kernel->spills(), kernel->scratch_bytes(), occupancy_of(*kernel, index),
                            index.images()->Get(kernel->image())->bytes()});
  }
}

void add_configs(const Section& section, Listing& listing) {
  const format::Index& index = section.index();
  std::map<uint32_t, int> rows;
  std::set<uint32_t> generals;
  for (const format::Row* row : *index.rows()) ++rows[row->config()];
  for (const format::General* general : *index.generals()) generals.insert(general->config());
  for (uint32_t i = 0; i < index.configs()->size(); ++i) {
    const format::Config& config = *index.configs()->Get(i);
    std::vector<std::string> kernels;
    for (const int32_t kernel : *config.kernels()) {
      if (kernel >= 0) kernels.push_back(index.kernels()->Get(kernel)->name()->str());
    }
    listing.rows.push_back({section.target(), section.op(), view(config.name()), rows[i],
                            generals.contains(i), kernels});
  }
}

Listing describe_fields(const Section& section) {
  Listing fields = {{"field", "kind", "default", "values"}};
  for (const format::Field* field : *section.signature().fields()) {
    std::vector<std::string> values;
    for (const int64_t value : *field->choices())
      values.push_back(runtime::spell(value, section.signature()));
    fields.rows.push_back({view(field->name()), lower(EnumNameFieldKind(field->kind())),
                           view(field->default_text()), values});
  }
  return fields;
}

Listing describe_tensor_list(const Section& section) {
  Listing tensors = {{"tensor", "access", "dtype", "shape", "optional", "summary"}};
  for (const format::Tensor* tensor : *section.signature().tensors()) {
    tensors.rows.push_back({view(tensor->name()), lower(EnumNameAccess(tensor->access())),
                            view(tensor->dtype_text()),
                            sprint("[{}]", join(strings_of(*tensor->shape_text()))),
                            tensor->optional(), view(tensor->summary())});
  }
  return tensors;
}

Listing describe_variants(const std::vector<Section>& sections) {
  std::map<std::string, std::pair<const format::Variant*, std::vector<std::string>>> variants;
  for (const Section& section : sections) {
    for (const format::Variant* variant : *section.index().variants()) {
      auto& [first, targets] = variants[variant->name()->str()];
      first = variant;
      targets.emplace_back(section.target());
    }
  }
  Listing listing = {{"variant", "targets", "summary"}};
  for (const auto& [name, use] : variants)
    listing.rows.push_back({name, use.second, view(use.first->summary())});
  return listing;
}

Listing describe_paths(const std::vector<Section>& sections) {
  Listing listing = {{"target", "path"}};
  for (const Section& section : sections) {
    if (const flatbuffers::String* path = section.signature().path())
      listing.rows.push_back({section.target(), view(path)});
  }
  return listing;
}

// Names in a package become file names.
std::string safe_file_name(std::string_view name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != name.npos) {
    refuse("the package has the name \"{}\", which cannot be a file's", name);
  }
  return std::string(name);
}

// By target and flags.
using OpsByFlags = std::map<std::pair<std::string_view, std::string>, std::vector<std::string>>;

Listing list_flags(const OpsByFlags& ops_by_flags, size_t op_count) {
  Listing listing = {{"target", "ops", "flags"}};
  for (const auto& [key, ops] : ops_by_flags)
    listing.rows.push_back(
        {key.first, ops.size() == op_count ? Cell("all") : Cell(ops), key.second});
  return listing;
}

bool info_command(const Options& options) {
  const PackagePointer package = runtime::Package::open(options.package);
  Listing sections = {
      {"target", "op", "rows", "configs", "kernels", "bytes", "compiler", "source_digest"}};
  const bool is_json = options.format == Format::kJson;
  if (is_json) sections.columns.insert(sections.columns.end(), {"flags", "compressor"});
  // Flags are too long for a column, and most ops of a target share theirs.
  OpsByFlags ops_by_flags;
  std::vector<std::string> targets;
  std::set<std::string> ops;
  int64_t kernels = 0;
  for (const Section& section : chosen_sections(package, options)) {
    const format::Index& index = section.index();
    sections.rows.push_back({section.target(), section.op(), index.rows()->size(),
                             index.configs()->size(), index.kernels()->size(), section.size(),
                             view(index.provenance()->compiler()),
                             sprint("{:016x}", index.provenance()->source_digest())});
    const std::unique_ptr<format::ProvenanceT> provenance(index.provenance()->UnPack());
    const Shards shards = Shards::take_from(*provenance);
    const std::string flags = provenance->flags + shards.as_flag();
    if (is_json) {
      sections.rows.back().emplace_back(flags);
      sections.rows.back().emplace_back(flatbuffers::GetString(index.provenance()->compressor()));
    }
    ops_by_flags[{section.target(), flags}].emplace_back(section.op());
    if (!contains(targets, section.target())) targets.emplace_back(section.target());
    ops.emplace(section.op());
    kernels += index.kernels()->size();
  }
  Report report;
  report.add("package", package->name())
      .add("format_version", package->version())
      .add("bytes", package->size());
  report.add("targets", targets)
      .add("ops", std::vector(ops.begin(), ops.end()))
      .add("kernels", kernels);
  report.add("sections", sections);
  if (!is_json) report.add("flags", list_flags(ops_by_flags, ops.size()));
  print_line(report.render(options.format));
  return true;
}

bool list_command(const ListOptions& options) {
  Listing listing = {{"target", "op", "kernel", "threads", "registers", "lds_bytes", "spills",
                      "scratch_bytes", "occupancy", "code_bytes"}};
  if (options.lists_configs)
    listing.columns = {"target", "op", "config", "rows", "general", "kernels"};
  for (const Section& section : chosen_sections(runtime::Package::open(options.package), options)) {
    (options.lists_configs ? add_configs : add_kernels)(section, listing);
  }
  print_line(listing.render(options.format));
  return true;
}

bool describe_command(const Options& options) {
  const std::vector<Section> sections =
      chosen_sections(runtime::Package::open(options.package), options);
  const Section& section = sections.at(0);
  Report report;
  report.add("op", section.op()).add("summary", view(section.signature().summary()));
  report.add("fields", describe_fields(section)).add("tensors", describe_tensor_list(section));
  report.add("paths", describe_paths(sections)).add("variants", describe_variants(sections));
  print_line(report.render(options.format));
  return true;
}

bool verify_command(const Options& options) {
  const PackagePointer package = runtime::Package::open(options.package);
  Faults faults;
  int64_t kernels = 0;
  for (const format::SectionEntry* entry : package->entries()) {
    faults.attempt("", [&] {
      const Section section(package, *entry);
      for (uint32_t frame = 0; frame < section.index().frames()->size(); ++frame)
        section.unpack_frame(frame);
      for_each_kernel(section, [&](const format::Kernel& kernel, std::string_view code) {
        const auto* symbol = kernel.symbol() != nullptr ? kernel.symbol() : kernel.name();
        const KernelFacts facts = at_place(sprint("{}: {}", section.title(), view(kernel.name())),
                                           [&] { return inspect_kernel(code, symbol->str()); });
        if (facts.digest != kernel.digest()) {
          package->fail_damaged(
              sprint("{} is not the code that its index describes", view(kernel.name())));
        }
        ++kernels;
      });
    });
  }
  faults.throw_if_any();
  Report report;
  report.add("package", package->name()).add("ok", true).add("sections", package->entries().size());
  print_line(report.add("kernels", kernels).render(options.format));
  return true;
}

bool extract_command(const Options& options) {
  std::set<fs::path> written;
  for (const Section& section : chosen_sections(runtime::Package::open(options.package), options)) {
    const fs::path folder =
        fs::path(options.output) / safe_file_name(section.target()) / safe_file_name(section.op());
    for_each_kernel(section, [&](const format::Kernel& kernel, std::string_view code) {
      const std::string_view extension = extension_for(code);
      const std::string_view name = extension == ".so" ? section.op() : view(kernel.name());
      const fs::path file = folder / (safe_file_name(name) += extension);
      if (written.insert(file).second) write_file(file, code);
    });
  }
  print_line(
      sprint("wrote {} under {}", counted(std::ssize(written), "code object"), options.output));
  return true;
}

}  // namespace

void add_inspect_commands(CommandLine& line) {
  line.add("info", info_command, "Say what a package holds").package().format();

  auto list = line.add("list", list_command,
                       "List kernels, with registers, LDS, spills, occupancy and size");
  list.package().ops().targets().format(/*has_csv=*/true);
  list.add("--configs", list.own.lists_configs, "List configurations instead");

  auto describe = line.add("describe", describe_command, "Show an op's fields and tensors");
  describe.package().add("OP", describe.own.ops, "An op").required().targets().format();

  line.add("verify", verify_command, "Check every byte of a package").package().format();

  auto extract = line.add("extract", extract_command, "Write out the code objects");
  extract.package().targets().ops().output("The folder to write them under", {});
}

}  // namespace pyhip_aot::tools
