// plan.json: what the planner tells the generators, the builder and `pack` about one target. These
// structs are the file, field for field. Paths in it are relative to its folder.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/plan/op_plan.h"
#include "tools/plan/recipes.h"

namespace pyhip_aot::tools {

inline constexpr const char* kPlanFile = "plan.json";
inline constexpr const char* kTargetPackage = "target.pkg";

struct PlannedArgument {
  std::string name;  // empty for padding
  std::string type;
  bool is_pointer = false;
  bool is_const = false;
  int64_t offset = 0;
  int64_t bytes = 0;
};

struct PlannedKernel {
  std::string name;
  KernelForm form = {};  // a template's compiler has checked the arguments and the shared memory
  std::string recipe;
  std::string symbol;
  std::string header;
  std::string cpp_name;  // of a template, or of a source's function
  bool needs_hip_headers = false;
  std::string source;  // the generated one
  std::string object;  // for ready code, the file that the manifest names
  std::string image;   // the object, or the simulator's library that holds it
  int64_t threads = 0;
  int64_t blocks_per_cu = 0;
  bool waits_at_entry = false;
  int64_t static_shared_bytes = 0;
  int64_t dynamic_shared_bytes = 0;
  bool derives_shared_bytes = false;  // from its code, so that the two above mean nothing
  int64_t argument_bytes = 0;
  std::vector<std::pair<std::string, std::string>> constants;  // each with a number or a symbol
  size_t argument_list = 0;  // of its op, since thousands of kernels have a few between them
};

struct PlannedField {
  std::string name;
  std::string kind;
  std::vector<std::pair<std::string, int64_t>> symbols;
};

struct PlannedTensor {
  std::string name;
  bool is_const = false;
};

struct PlannedOp {
  std::string name;
  std::string summary;
  std::string index;  // a draft, whose kernels have no code
  std::vector<PlannedField> fields;
  std::vector<PlannedTensor> tensors;
  std::vector<PlannedKernel> kernels;
  std::vector<std::vector<PlannedArgument>> argument_lists;
};

struct PlannedRecipe {
  std::string compiler;
  std::string version;
  bool is_rtc = false;
  std::vector<std::string> flags;
};

struct PlannedTarget {
  int64_t format = 0;
  std::string name;
  std::string toolchain;
  int64_t shared_limit = 0;
  std::map<std::string, PlannedRecipe> recipes;
  std::vector<std::string> launcher;
  std::vector<std::string> templates;  // links to the folders
  std::string tool;
  std::vector<PlannedOp> ops;
  fs::path folder;  // not in the file

  // For ready code, one that says so.
  const PlannedRecipe& recipe_of(const PlannedKernel& kernel) const;
};

struct PlanSettings {
  std::map<Recipe, Compiler> compilers;  // for the recipes that the kernels need
  std::vector<std::string> launcher;     // such as ccache
  std::vector<fs::path> templates;
};

// Makes the links through which a plan in `folder` names the templates and this program.
void link_folders(const fs::path& folder, const std::vector<fs::path>& templates);

// Writes `folder`/plan.json and each op's draft index, where they have changed.
void write_plan(const fs::path& folder, const Target& target, std::span<const OpPlan* const> ops,
                const PlanSettings& settings);

PlannedTarget read_plan(const fs::path& plan_file);

// The simulator's templates are then linked into one library an op.
fs::path object_path(const Target& target, const std::string& op, const std::string& kernel);

}  // namespace pyhip_aot::tools
