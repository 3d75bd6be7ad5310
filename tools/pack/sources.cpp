#include "tools/pack/sources.h"

namespace pyhip_aot::tools {
namespace {

// What a line such as `#include "a/b.h"` or `start: .incbin "c"` names; empty for any other line.
std::string included_name(std::string_view line) {
  line = trim(line);
  size_t directive = std::min(line.find(".include"), line.find(".incbin"));
  if (line.starts_with('#') && trim(line.substr(1)).starts_with("include")) directive = 0;
  const size_t open = line.find_first_of("\"<", directive);
  const size_t close = open == line.npos ? open : line.find_first_of("\">", open + 1);
  return close == line.npos ? "" : std::string(line.substr(open + 1, close - open - 1));
}

// The words after the colon of a Make rule.
std::vector<std::string> prerequisites(std::string_view rule) {
  std::vector<std::string> words(1);
  for (size_t i = std::min(rule.find(':'), rule.size()) + 1; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      words.back() += rule[++i];
    } else if (pair != "\\\n" && rule[i] != ' ' && rule[i] != '\t' && rule[i] != '\n') {
      words.back() += rule[i];
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

}  // namespace

std::set<fs::path> scan_includes(const fs::path& file, const std::vector<fs::path>& search_path,
                                 const fs::path& folder) {
  std::set<fs::path> found = {file};
  for (std::vector<fs::path> unread = {file}; !unread.empty();) {
    const fs::path includer = unread.back();
    unread.pop_back();
    std::vector<fs::path> places = {includer.parent_path()};
    places.insert(places.end(), search_path.begin(), search_path.end());
    for (const std::string& line : split(read_file(folder / includer), "\n")) {
      const std::string name = included_name(line);
      // The assembler does not look beside the includer, so a file there ends no search.
      for (size_t i = 0; !name.empty() && i < places.size(); ++i) {
        std::error_code ignored;
        if (!fs::is_regular_file(folder / places[i] / name, ignored)) continue;
        const auto is_same = [&](const fs::path& known) {
          return fs::equivalent(folder / known, folder / places[i] / name);
        };
        if (std::ranges::none_of(found, is_same))
          unread.push_back(*found.insert(places[i] / name).first);
        if (i > 0) break;
      }
    }
  }
  return found;
}

std::vector<std::string> sources_of(const PlannedKernel& kernel, const PlannedTarget& target) {
  if (kernel.form == KernelForm::kReady) return {kernel.object};
  if (kernel.form == KernelForm::kAssembly) {
    const std::set<fs::path> files = scan_includes(
        kernel.source, {target.templates.begin(), target.templates.end()}, target.folder);
    return {files.begin(), files.end()};
  }
  const fs::path depfile = target.folder / (kernel.source + ".d");
  return fs::exists(depfile) ? prerequisites(read_file(depfile)) : std::vector<std::string>();
}

}  // namespace pyhip_aot::tools
