#include "tools/table/bans.h"

#include "tools/support/csv.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

fs::path file_in(const fs::path& db) { return db / "banned.txt"; }

std::string text_in(const fs::path& db) {
  return fs::exists(file_in(db)) ? read_text_file(file_in(db)) : "";
}

}  // namespace

Bans read_bans(const fs::path& db, const Catalog& catalog) {
  Bans bans;
  const std::string text = text_in(db);
  int number = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_line(rest);
    const std::vector<std::string> words = split(line.substr(0, line.find('#')), " \t,;\"");
    ++number;
    if (words.empty()) continue;
    at_place(sprint("{}:{}", shown(file_in(db)), number), [&] {
      if (words.size() != 2) refuse("a line is a target and a kernel's name; # starts a comment");
      bans[catalog.target(lower(words[0])).architecture].insert(lower(words[1]));
    });
  }
  return bans;
}

size_t add_bans(const fs::path& db, const Catalog& catalog, const Bans& bans, bool is_dry_run) {
  Bans known = read_bans(db, catalog);
  std::vector<std::string> lines;
  for (const auto& [target, kernels] : bans) {
    for (const std::string& kernel : kernels) {
      if (!known[target].contains(lower(kernel)))
        lines.push_back(sprint("{} {}\n", target, kernel));
    }
  }
  if (!lines.empty() && !is_dry_run) {
    const std::string text = text_in(db);
    write_file(file_in(db),
               text + (text.empty() || text.ends_with('\n') ? "" : "\n") + join(lines, ""));
  }
  return lines.size();
}

}  // namespace pyhip_aot::tools
