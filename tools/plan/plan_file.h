// plan.json: what the planner tells the generators and `pack` about one target. Paths in it that
// are not absolute are relative to its folder.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/plan/op_plan.h"

namespace pyhip_aot::tools {

struct Compiler {
  fs::path program;
  std::string version;  // "clang 22.1.8"
  bool is_rtc = false;  // then `program` is the library of hipRTC or NVRTC
};

// How a kernel becomes a code object. Each has its own compiler and flags.
enum class Recipe : uint8_t { kCompile, kCompileWithHipHeaders, kAssemble, kNone };

Recipe recipe_for(const KernelSpec& kernel, const Target& target);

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

inline constexpr const char* kPlanFile = "plan.json";
inline constexpr const char* kTargetPackage = "target.pkg";

// Relative to the plan's folder. The simulator's kernels are linked into one library an op.
fs::path object_path(const Target& target, const std::string& op, const std::string& kernel);

// What `pack` and the builder need of a plan.
struct PlannedArgument {
  std::string name;  // empty for padding
  int64_t offset;
  int64_t bytes;
  bool is_pointer;
};

struct PlannedKernel {
  std::string name;
  std::string symbol;
  KernelForm form;  // a template's compiler has checked the arguments and the shared memory
  std::string compiler;
  std::string flags;
  std::string source;  // the generated one
  std::string object;  // for ready code, the file that the manifest names
  std::string image;   // the object, or the simulator's library that holds it
  int64_t threads;
  int64_t argument_bytes;
  int64_t static_shared_bytes;
  int64_t dynamic_shared_bytes;
  std::vector<PlannedArgument> arguments;
};

struct PlannedOp {
  std::string name;
  fs::path draft_index;
  std::vector<PlannedKernel> kernels;
};

struct PlannedTarget {
  fs::path folder;
  std::string name;
  int64_t shared_limit;
  std::vector<fs::path> templates;  // the links
  std::vector<PlannedOp> ops;
};

PlannedTarget read_plan(const fs::path& plan_file);

}  // namespace pyhip_aot::tools
