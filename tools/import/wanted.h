// A problem that a user's file asks for, in our names, whether or not any op can serve it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/support/files.h"

namespace pyhip_aot::tools {

using Fields = std::map<std::string, std::string>;

struct Wanted {
  std::string where;  // "file:line", or the file and a layer
  std::string op;
  // Options at their defaults are left out, so that an op need not have them.
  Fields fields;
  // Used where the op has such a field, and of no consequence where it does not.
  Fields extras = {};
  std::string target = {};
  int64_t cus = 0;
  int64_t calls = 0;
  std::string obstacle = {};    // why no op of ours computes this
  std::string difference = {};  // how the row departs from what the file asks for
  // Names of the user's key=value words that `fields` already follows.
  std::vector<std::string> settled = {};
};

// What the user said beside the files.
struct Hints {
  std::string op;
  Fields fields;
  int tp = 1;
  int ep = 1;
  std::vector<int64_t> tokens;
  std::string like = {};                   // the family of a model
  std::string caller = {};                 // "servers" or "generate"; empty for both
  std::vector<std::string> only_ops = {};  // of a model's calls; if empty, all
};

struct ShapeFile {
  fs::path path;
  std::string format;
  std::vector<Wanted> wanted;
  int64_t other_lines = 0;              // such as the rest of a log
  std::vector<std::string> notes = {};  // what the user should know of what was left out
};

// Recognises the format by content and name. A file that does not say enough is a UsageError that
// asks for what is missing; a malformed one reports all its faults.
ShapeFile read_shape_file(const fs::path& path, const Hints& hints);

}  // namespace pyhip_aot::tools
