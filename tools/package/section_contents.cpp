#include "tools/package/section_contents.h"

#include "runtime/problem.h"
#include "tools/package/frame_writer.h"
#include "tools/package/row_order.h"
#include "tools/support/files.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using runtime::Section;

std::string config_name(const Section& section, uint32_t config) {
  return section.index().configs()->Get(config)->name()->str();
}

std::string kernel_name(const Section& section, int64_t kernel) {
  return kernel < 0 ? "" : section.index().kernels()->Get(kernel)->name()->str();
}

const format::Variant& variant_of(const Held<format::Config>& config) {
  return *config.section->index().variants()->Get(config.entry->variant());
}

// Reads code objects, unpacking each frame once.
class ImageReader {
 public:
  std::string_view read(const Held<format::Kernel>& kernel) {
    const format::Image& image = *kernel.section->index().images()->Get(kernel.entry->image());
    runtime::Buffer& frame = frames_[{kernel.section, image.frame()}];
    if (frame.bytes().empty()) frame = kernel.section->unpack_frame(image.frame());
    return text_of(frame.bytes()).substr(image.offset(), image.bytes());
  }

 private:
  std::map<std::pair<const Section*, uint32_t>, runtime::Buffer> frames_;
};

class SectionWriter {
 public:
  explicit SectionWriter(const SectionContents& contents)
      : contents_(contents), base_(*contents.base) {
    for (const auto& [key, row] : contents.rows) keep(row.config);
    for (const format::General* general : *base_.index().generals())
      keep(config_name(base_, general->config()));
  }

  SectionBytes write() {
    index_.signature.reset(base_.signature().UnPack());
    index_.provenance.reset(base_.index().provenance()->UnPack());
    Shards::take_from(*index_.provenance);
    contents_.shards.put_in(*index_.provenance);
    record_sources(contents_.source_checksums, *index_.provenance);
    index_.generals_compete = base_.index().generals_compete();
    write_configs();
    write_groups();
    const std::string frames = write_kernels();
    return make_section(std::string(base_.target()), std::string(base_.op()), index_, frames);
  }

 private:
  void keep(const std::string& name) {
    const Held<format::Config>& config = contents_.configs.at(name);
    if (!configs_.emplace(name, config).second) return;
    for (const int32_t kernel : *config.entry->kernels()) {
      if (kernel >= 0)
        kernels_.insert(*contents_.kernels.find(kernel_name(*config.section, kernel)));
    }
  }

  void write_configs() {
    const Positions kernel_at = positions(kernels_);
    Positions variant_at;
    for (const auto& [name, config] : configs_) {
      const format::Variant& variant = variant_of(config);
      const auto [at, is_new] = variant_at.try_emplace(variant.name()->str(), variant_at.size());
      if (is_new) index_.variants.emplace_back(variant.UnPack());
      format::ConfigT& out = *index_.configs.emplace_back(config.entry->UnPack());
      out.variant = at->second;
      out.main_kernel = kernel_at.at(kernel_name(*config.section, out.main_kernel));
      for (int32_t& kernel : out.kernels) {
        if (kernel >= 0) kernel = kernel_at.at(kernel_name(*config.section, kernel));
      }
    }
  }

  void write_groups() {
    const Positions config_at = positions(configs_);
    std::vector<std::vector<IndexRow>> rows(base_.index().groups()->size());
    for (const auto& [key, row] : contents_.rows)
      rows[key.group].push_back({key.point, row.config, row.source});
    for (uint32_t i = 0; i < rows.size(); ++i) {
      const format::Group& group = *base_.index().groups()->Get(i);
      index_.groups.emplace_back(index_.rows.size(), rows[i].size(), group.first_general(),
                                 group.general_count());
      append_rows(std::move(rows[i]), config_at, index_);
    }
    for (const format::General* general : *base_.index().generals()) {
      index_.generals.emplace_back(config_at.at(config_name(base_, general->config())),
                                   general->when());
    }
  }

  // Kernels may share a code object, as all of a simulator op's do.
  std::string write_kernels() {
    ImageReader reader;
    FrameWriter frames(index_);
    std::map<std::string_view, uint32_t> image_at;
    for (const auto& [name, kernel] : kernels_) index_.kernels.emplace_back(kernel.entry->UnPack());
    for (const size_t i : packing_order(index_)) {
      format::KernelT& kernel = *index_.kernels[i];
      const auto [image, is_new] = image_at.try_emplace(reader.read(kernels_.at(kernel.name)));
      if (is_new) image->second = frames.add(image->first);
      kernel.image = image->second;
    }
    return frames.finish();
  }

  const SectionContents& contents_;
  const Section& base_;
  std::map<std::string, Held<format::Config>> configs_;
  std::map<std::string, Held<format::Kernel>> kernels_;
  format::IndexT index_;
};

}  // namespace

SectionContents::SectionContents(const Section& section) : base(&section) {
  const format::Index& index = section.index();
  const std::unique_ptr<format::ProvenanceT> provenance(index.provenance()->UnPack());
  shards = Shards::take_from(*provenance);
  flags = provenance->flags;
  source_checksums = {provenance->source_checksums.begin(), provenance->source_checksums.end()};
  if (source_checksums.empty()) source_checksums = {provenance->source_digest};
  for (const format::Kernel* kernel : *index.kernels())
    kernels[kernel->name()->str()] = {&section, kernel};
  for (const format::Config* config : *index.configs())
    configs[config->name()->str()] = {&section, config};
  for (uint32_t i = 0; i < index.groups()->size(); ++i) {
    const format::Group& group = *index.groups()->Get(i);
    for (uint32_t at = group.first_row(); at < group.first_row() + group.row_count(); ++at) {
      const format::Row& row = *index.rows()->Get(at);
      rows[row_key(section, i, at)] = {config_name(section, row.config()), row.source()};
    }
  }
}

RowKey row_key(const Section& section, uint32_t group, uint32_t row) {
  const size_t axes = section.index().row_keys()->size() / section.index().rows()->size();
  const int64_t* first = section.index().row_keys()->data() + (row * axes);
  return {group, {first, first + axes}};
}

std::string spell_options(const Section& section, uint32_t group) {
  const runtime::ProblemType type(section.op(), section.signature());
  runtime::Problem problem = runtime::unset_problem();
  for (uint32_t field = type.key_count(); field-- > type.dim_count();) {
    const auto& choices = *type.field(field).choices();
    problem.values[field] = choices.Get(group % choices.size());
    group /= choices.size();
  }
  return type.to_text(problem.values, type.key_count());
}

std::string spell_row(const Section& section, const RowKey& key) {
  const runtime::ProblemType type(section.op(), section.signature());
  const std::string text = sprint("{} {} cus={}", type.to_text(key.point, type.dim_count()),
                                  spell_options(section, key.group), key.point.back());
  return join(split(text, " "), " ");  // an op may have no options
}

std::string spell_row(const RowValue& value) {
  return sprint("{} ({})", value.config, lower(EnumNameSource(value.source)));
}

std::vector<std::string> general_configs(const Section& section, uint32_t group) {
  const format::Group& range = *section.index().groups()->Get(group);
  std::vector<std::string> names;
  names.reserve(range.general_count());
  for (uint32_t i = 0; i < range.general_count(); ++i) {
    const format::General& general = *section.index().generals()->Get(range.first_general() + i);
    names.push_back(config_name(section, general.config()));
  }
  return names;
}

bool is_same_plan(const Held<format::Config>& a, const Held<format::Config>& b) {
  const auto is_same_kernel = [&](int32_t left, int32_t right) {
    return kernel_name(*a.section, left) == kernel_name(*b.section, right);
  };
  const auto &left = *a.entry, &right = *b.entry;
  return std::equal(left.kernels()->begin(), left.kernels()->end(), right.kernels()->begin(),
                    right.kernels()->end(), is_same_kernel) &&
         std::equal(left.constants()->begin(), left.constants()->end(), right.constants()->begin(),
                    right.constants()->end()) &&
         serialize(variant_of(a)) == serialize(variant_of(b));
}

bool is_same_code(const Held<format::Kernel>& a, const Held<format::Kernel>& b) {
  const auto launch_of = [](const format::Kernel& k) {
    return std::tuple(k.threads(), k.argument_bytes(), k.static_shared_bytes(),
                      k.dynamic_shared_bytes());
  };
  // A simulator kernel's instructions depend on which others were linked with it.
  const bool is_linked = a.section->target().starts_with("sim-");
  return launch_of(*a.entry) == launch_of(*b.entry) &&
         (is_linked || a.entry->digest() == b.entry->digest());
}

SectionBytes write_section(const SectionContents& contents) {
  return SectionWriter(contents).write();
}

}  // namespace pyhip_aot::tools
