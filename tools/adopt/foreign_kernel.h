// A kernel that another compiler made, as its code object and the files beside it describe it.
#pragma once

#include <string>
#include <vector>

#include "tools/manifest/catalog.h"

namespace pyhip_aot::tools {

struct ForeignParameter {
  enum class Role : uint8_t { kPointer, kInteger, kFloat, kZeros, kScratch, kUnknown };

  std::string name;  // empty if nothing says
  Role role;
  int64_t offset;
  int64_t bytes;
  bool is_const = false;
  std::string dtype = {};                 // a pointer's, if it is known
  int64_t multiple_of = 1;                // what the compiler assumed of the value or the address
  std::optional<int64_t> max_bytes = {};  // and of the tensor
  std::string note = {};
};

struct ForeignKernel {
  fs::path file;
  std::string code;  // bare
  std::string symbol;
  std::string target;
  std::vector<ForeignParameter> parameters;
  int64_t most_threads = 0;             // 0 if it does not say
  std::optional<int64_t> threads = {};  // if it takes no other number
  std::optional<int64_t> dynamic_shared_bytes = {};
  int64_t cluster_blocks = 1;
  int64_t scratch_bytes_per_block = 0;
};

// The file's kernels for the catalog's targets; only those in `symbols`, unless it is empty.
std::vector<ForeignKernel> read_foreign_kernels(const fs::path& file, const Catalog& catalog,
                                                const std::vector<std::string>& symbols);

}  // namespace pyhip_aot::tools
