#include "tools/commands/outputs.h"

#include <fstream>

#include "tools/support/files.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

fs::path path_in(const std::string& word) {
  const size_t equals = word.find('=');
  std::error_code ignored;
  return equals == word.npos || fs::exists(word, ignored) ? word : word.substr(equals + 1);
}

bool is_of_kind(const fs::path& file, const FileKind& kind) {
  std::string start(kind.first_bytes.size(), '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start == kind.first_bytes || file.extension() == kind.extension || fs::is_empty(file);
}

}  // namespace

void check_output(const std::string& word, const FileKind& kind,
                  const std::vector<std::string>& other_words) {
  const fs::path file = path_in(word);
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return;
  for (const std::string& other : other_words) {
    const bool is_updated_in_place = other == word && file != word;  // --in c=F --out c=F
    if (!is_updated_in_place && fs::equivalent(path_in(other), file, ignored)) {
      throw UsageError(
          sprint("{} is an input too, and would be lost; name another output", shown(file)));
    }
  }
  if (!kind.extension.empty() && !is_of_kind(file, kind)) {
    throw UsageError(sprint("{} is not {}, and would be lost; name another output, or remove it",
                            shown(file), kind.name));
  }
}

}  // namespace pyhip_aot::tools
