// Keeps a slip on the command line from writing over a file that was not meant.
#pragma once

#include <string>
#include <vector>

namespace pyhip_aot::tools {

struct FileKind {
  std::string_view name;
  std::string_view extension;  // empty if any file may be replaced
  std::string_view first_bytes;
};

inline constexpr FileKind kPackageFile = {"a package", ".pkg", "PYHIPAOT"};
inline constexpr FileKind kJsonFile = {"a JSON report", ".json", "{"};
inline constexpr FileKind kNpyFile = {"a .npy file", ".npy", "\x93NUMPY"};

// `word` is a path or NAME=PATH, and so may be any of `other_words`. Refuses a file that one of
// those names too, and one that is of another kind.
void check_output(const std::string& word, const FileKind& kind,
                  const std::vector<std::string>& other_words);

}  // namespace pyhip_aot::tools
