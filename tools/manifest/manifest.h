// An op.toml as written; docs/manifest.md says what each part means. Expressions are still text.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format_generated.h"
#include "tools/manifest/toml_table.h"

namespace pyhip_aot::tools {

// Of the blocks along x of a `long_grid`, which takes more rows along y as it needs them.
inline constexpr int64_t kMaxGridWidth = 1 << 20;

struct Expression {
  std::string text;
  std::string where = {};  // "file:line"
};

struct NamedExpression {
  std::string name;
  Expression value;
};

using Lets = std::vector<NamedExpression>;

struct Requirement {
  Expression condition;
  std::string message;  // with {expressions}
};

// An option's or a parameter's value: an integer, or the symbol of a name.
struct Choice {
  std::string name;
  int64_t value;

  bool operator==(const Choice&) const = default;
};

struct Dim {
  std::string name;
  int64_t min;
  int64_t max;
  int64_t multiple_of;
  std::optional<Expression> default_value;
  bool is_minor;
  bool is_keyed = true;
};

struct Option {
  std::string name;
  std::vector<Choice> choices;
  bool is_minor;  // rows for its default serve its other values too
};

struct Scalar {
  struct Case {
    Expression when;
    float value = 0;
  };

  std::string name;
  std::vector<Case> cases;                         // the first that holds gives the default
  float default_value = 0;                         // if none does
  std::optional<Expression> inverse_root_of = {};  // in place of both
};

struct TensorSpec {
  std::string name;
  std::string summary;
  Expression dtype;
  std::vector<Expression> shape;
  std::vector<std::string> strides;
  format::Access access;
  bool optional;
  bool is_shared;  // its first stride is 0 unless said
  Expression when;
  int64_t max_bytes;  // that it may span
};

struct ArgumentSpec {
  enum class Kind : uint8_t { kI32, kU32, kI64, kF32, kPointer, kTensorMap };
  std::string name;
  Kind kind;
  std::string element;  // a pointer's: a dtype, a constant or "void"; a scalar's own type
  bool is_const;
  uint32_t offset;
  uint32_t bytes;
};

// Bytes among a kernel's arguments that are always 0.
struct Padding {
  uint32_t offset;
  uint32_t bytes;
};

// What a kernel is made from: a template on the prelude, a source with its own __global__
// function, AMDGPU assembly, or a code object that another compiler made.
enum class KernelForm : uint8_t { kTemplate, kSource, kAssembly, kReady };

struct KernelSpec {
  std::string name;
  std::string op;
  std::string where;
  KernelForm form;
  std::string source;  // under a templates folder, whatever the form
  std::string template_name;
  std::string symbol;  // of any form but a template
  bool needs_hip_headers;
  std::vector<std::string> constants;
  std::vector<Expression> needs;  // names that its bases use
  Lets lets;
  Expression threads;
  std::optional<Expression> shared_bytes;  // if not said, a template's is read from its code
  Expression blocks_per_cu;
  std::vector<Requirement> requirements;
  std::vector<ArgumentSpec> arguments;
  std::vector<Padding> paddings;
  uint32_t argument_bytes;
  TomlValue flattened;  // with its bases' keys
};

// Outermost axis first. What is left out is taken from the tensor, or else follows from the rest.
struct TensorMapSpec {
  std::vector<Expression> box;
  std::optional<Expression> element_bytes;
  std::vector<Expression> shape;
  std::vector<Expression> strides;  // of all axes but the last
  bool has_strides_in_bytes = false;
  std::optional<Expression> swizzle_bytes;
  std::optional<Expression> l2_promotion_bytes;
};

// What a step gives an argument. For a pointer or a tensor map, `value` names the base.
struct Binding {
  std::string name;
  Expression value;
  Expression offset = {"0"};
  std::optional<TensorMapSpec> tensor_map = {};
};

struct StepSpec {
  std::string where;
  Expression when;
  std::string fill;  // a workspace slice; empty for a kernel
  uint8_t fill_value;
  std::string kernel;
  std::vector<Expression> grid;
  std::vector<Expression> cluster;
  bool overlaps_previous;
  Lets constants;
  std::vector<Binding> arguments;
  Lets work;
};

struct Parameter {
  std::string name;
  std::vector<Choice> search;
  std::optional<std::pair<int64_t, int64_t>> range;  // what else is allowed
};

struct VariantSpec {
  std::string name;
  std::string summary;
  std::vector<std::string> targets;
  std::vector<Parameter> parameters;
  std::vector<Expression> needs;
  Lets lets;
  std::vector<Requirement> requirements;
  std::vector<Requirement> preferences;
  Lets workspace;
  bool needs_workspace;              // the op cannot be done without, so it may be the last resort
  std::optional<Expression> rounds;  // how often the steps run
  std::vector<StepSpec> steps;
  TomlValue flattened;  // with its bases' keys
};

using ParameterTexts = std::map<std::string, std::string>;

struct GeneralSpec {
  std::string where;
  std::string variant;
  std::vector<std::string> targets;
  Expression when;
  ParameterTexts parameters;
};

struct Manifest {
  std::string name;
  std::string summary;
  fs::path file;
  uint64_t digest = 0;  // of every file that it was read from
  Expression flops;
  std::vector<std::string> tests;
  std::vector<Expression> common;  // problems, in which a field may list several values
  std::vector<Dim> dims;
  std::vector<Option> options;
  Lets paths;  // what each target or family computes with
  std::vector<Scalar> scalars;
  std::vector<TensorSpec> tensors;
  Lets lets;
  std::vector<Requirement> requirements;
  std::vector<KernelSpec> kernels;
  std::vector<VariantSpec> variants;
  std::vector<GeneralSpec> generals;  // if there are none, the plan chooses them
};

Manifest read_manifest(const fs::path& op_folder, std::span<const fs::path> folders);

}  // namespace pyhip_aot::tools
