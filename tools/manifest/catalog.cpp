#include "tools/manifest/catalog.h"

#include <algorithm>
#include <set>

#include "tools/support/installation.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

std::set<std::string> ops_in(std::span<const fs::path> folders) {
  std::set<std::string> names;
  for (const fs::path& folder : folders) {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (fs::exists(entry.path() / "op.toml")) names.insert(entry.path().filename().string());
    }
  }
  return names;
}

}  // namespace

Catalog::Catalog(const std::vector<fs::path>& user_folders) {
  for (const fs::path& folder : user_folders) {
    if (!fs::is_directory(folder)) refuse("the templates folder {} does not exist", shown(folder));
    if (!contains(folders_, fs::canonical(folder))) folders_.push_back(fs::canonical(folder));
  }
  own_folders_ = std::max<size_t>(folders_.size(), 1);
  const fs::path stock = installation::templates();
  if (fs::is_directory(stock) && !contains(folders_, stock)) folders_.push_back(stock);

  targets_ = read_targets(folders_);
  if (targets_.empty()) refuse("there are no templates in {}; give --templates", shown(stock));
}

Target Catalog::target(std::string_view name) const {
  const Target* found = find_named(targets_, architecture_of(name));
  if (found == nullptr) {
    refuse("{} is not a target (they are {}, and each with sim- before it)", name,
           names_of(targets_));
  }
  Target target = *found;
  target.name = name;
  if (name != target.architecture) target.toolchain = Toolchain::kSimulator;
  return target;
}

std::vector<std::string> Catalog::ops() const {
  const std::set<std::string> names = ops_in(std::span(folders_).first(own_folders_));
  return {names.begin(), names.end()};
}

fs::path Catalog::op_folder(const std::string& name) const {
  for (const fs::path& folder : folders_) {
    if (is_plain_name(name) && fs::exists(folder / name / "op.toml")) return folder / name;
  }
  return {};
}

const Manifest& Catalog::op(const std::string& name) {
  if (const auto known = manifests_.find(name); known != manifests_.end()) return known->second;
  if (!is_plain_name(name)) {
    refuse("\"{}\" cannot name an op: use lower-case letters, digits and underscores", name);
  }
  if (!has_op(name)) {
    const std::set<std::string> names = ops_in(folders_);
    refuse("there is no op {} (the templates have {})", name, join({names.begin(), names.end()}));
  }
  Manifest manifest = read_manifest(op_folder(name), folders_);
  check_target_names(manifest);
  return manifests_[name] = std::move(manifest);
}

void Catalog::check_target_names(const Manifest& manifest) const {
  const auto check = [&](const std::vector<std::string>& names, const std::string& where) {
    for (const std::string& name : names) {
      if (std::ranges::none_of(targets_, [&](const Target& t) { return t.is_among({name}); })) {
        refuse("{}: {} is not a target, a family or a capability", where, name);
      }
    }
  };
  for (const VariantSpec& variant : manifest.variants)
    check(variant.targets, variant.steps[0].where);
  for (const GeneralSpec& general : manifest.generals) check(general.targets, general.where);
  for (const auto& [name, path] : manifest.paths) check({name}, path.where);
}

const KernelSpec& Catalog::kernel(const Manifest& from, const std::string& reference) {
  const size_t dot = reference.find('.');
  const Manifest& owner = dot == reference.npos ? from : op(reference.substr(0, dot));
  const KernelSpec* kernel = find_named(owner.kernels, reference.substr(dot + 1));
  if (kernel == nullptr) {
    refuse("there is no kernel {} ({} has {})", reference, owner.name, names_of(owner.kernels));
  }
  return *kernel;
}

}  // namespace pyhip_aot::tools
