#include "tools/build/products.h"

#include <sys/stat.h>

#include <chrono>
#include <unordered_map>

#include "tools/pack/sources.h"

namespace pyhip_aot::tools {
namespace {

constexpr const char* kNinjaStart = "<start of Ninja>";

// Unlike a file's date, this cannot be set. In nanoseconds; 0 if there is no such file.
uint64_t time_of_change(const fs::path& file, decltype(&stat) ask = stat) {
  struct stat status = {};
  if (ask(file.c_str(), &status) != 0) return 0;
  return (status.st_ctim.tv_sec * uint64_t{1'000'000'000}) + status.st_ctim.tv_nsec;
}

uint64_t time_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Of one file, or of several.
struct Contents {
  uint64_t digest = 0;
  uint64_t changed_at = 0;

  Contents& operator+=(const Contents& other) {
    digest += other.digest;
    changed_at = std::max(changed_at, other.changed_at);
    return *this;
  }
};

// Reads each file once.
class SourceReader {
 public:
  explicit SourceReader(const PlannedTarget& target) : target_(target) {}

  Contents of_file(const std::string& name) {
    const auto [known, is_new] = files_.try_emplace(name);
    if (!is_new) return known->second;
    const uint64_t digest = digest_of_file(target_.folder / name);
    const uint64_t changed_at = time_of_change(target_.folder / name);
    if (changed_at == 0) return {};
    // A time to come is from another machine's clock, and tells nothing.
    return known->second = {digest_of_text(name, digest),
                            changed_at <= time_now() ? changed_at : 0};
  }

  Contents of_kernel(const PlannedKernel& kernel) {
    std::vector<std::string> headers = sources_of(kernel, target_);
    std::erase(headers, kernel.source);
    const auto [known, is_new] = lists_.try_emplace(std::move(headers));
    if (is_new) known->second = with_rivals(known->first);
    Contents contents = known->second;
    return contents += of_file(kernel.source);
  }

 private:
  // A compiler lists the headers that it found, and not the places where it looked first. So this
  // adds each file that an #include of one of them could find instead, such as a new override.
  Contents with_rivals(const std::vector<std::string>& headers) {
    std::set<fs::path> places(target_.templates.begin(), target_.templates.end());
    std::set<fs::path> spellings;
    Contents contents;
    for (const std::string& link : target_.templates)
      contents += {0, time_of_change(target_.folder / link, lstat)};
    for (const fs::path header : headers) {
      contents += of_file(header);
      if (header.is_absolute()) continue;  // the toolchain's own
      places.insert(header.parent_path());
      fs::path tail;
      for (fs::path rest = header; rest.has_parent_path(); rest = rest.parent_path()) {
        tail = tail.empty() ? rest.filename() : rest.filename() / tail;
        spellings.insert(tail);
      }
    }
    for (const fs::path& place : places) {
      for (const fs::path& spelling : spellings) contents += of_file(place / spelling);
    }
    return contents;
  }

  const PlannedTarget& target_;
  std::unordered_map<std::string, Contents> files_;
  std::map<std::vector<std::string>, Contents> lists_;
};

}  // namespace

std::vector<std::string> remove_stale_products(const PlannedTarget& target, uint64_t program_digest,
                                               Ledger& ledger) {
  const uint64_t ninja_start = ledger.find(kNinjaStart).value_or(UINT64_MAX);
  std::vector<std::string> removed;
  const auto judge = [&](const std::string& name, const Contents& sources) {
    const fs::path file = target.folder / name;
    const uint64_t own = digest_of_file(file);
    const uint64_t digest = digest_of_text(name, own) + sources.digest;
    const bool is_just_made =
        time_of_change(file) >= ninja_start && sources.changed_at <= ninja_start;
    if (own != 0 && (is_just_made || ledger.find(name) == digest)) return ledger.set(name, digest);
    ledger.erase(name);
    if (fs::remove(file)) removed.push_back(name);
  };

  SourceReader reader(target);
  Contents packed = {program_digest};
  std::set<std::string> libraries;
  for (const PlannedOp& op : target.ops) {
    for (const PlannedKernel& kernel : op.kernels) {
      if (kernel.form == KernelForm::kReady) {
        packed += reader.of_file(kernel.object);
        continue;
      }
      Contents sources = reader.of_kernel(kernel);
      const PlannedRecipe& recipe = target.recipe_of(kernel);
      sources.digest = digest_of_text(recipe.version + join(recipe.flags), sources.digest);
      judge(kernel.object, sources);
      if (kernel.image != kernel.object) libraries.insert(kernel.image);
    }
  }
  // Ninja itself links and packs again after it has made an object.
  for (const std::string& library : libraries) judge(library, {});
  judge(kTargetPackage, packed);
  ledger.erase(kNinjaStart);
  ledger.save();
  return removed;
}

void expect_products(const fs::path& folder, Ledger& ledger) {
  // By the file system's clock, which is coarser than ours.
  const fs::path probe = folder / "clock.tmp";
  write_file(probe, "");
  ledger.set(kNinjaStart, time_of_change(probe));
  fs::remove(probe);
  ledger.save();
}

}  // namespace pyhip_aot::tools
