#include "tools/adopt/draft.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "runtime/package/layout.h"
#include "tools/package/code_object.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum ForeignParameter::Role;

constexpr size_t kLongestName = 40;

std::string claim_name(const std::string& wanted, std::set<std::string>& taken) {
  std::string name = wanted;
  for (int number = 2; !taken.insert(name).second; ++number) name = sprint("{}_{}", wanted, number);
  return name;
}

// What a file said must not end a TOML string or comment.
std::string as_text(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isprint(c) == 0 || c == '"' || c == '\\'; }, '?');
  return text;
}

std::string line(const std::string& key, const std::string& value, const std::string& note = "") {
  return sprint("{} = {}{}\n", key, value, note.empty() ? "" : "  # " + as_text(note));
}

std::string number_or_todo(std::optional<int64_t> number) {
  return number ? std::to_string(*number) : "\"TODO\"";
}

std::string argument_type(const ForeignParameter& parameter) {
  if (parameter.role == kInteger) return parameter.bytes == 8 ? "\"i64\"" : "\"i32\"";
  if (parameter.role == kFloat) return "\"f32\"";
  if (parameter.role == kZeros) return sprint("{{ zeros = {} }}", parameter.bytes);
  if (parameter.role == kUnknown) return "\"TODO\"";
  return sprint("\"{}{}*\"", parameter.is_const ? "const " : "",
                parameter.dtype.empty() ? "void" : parameter.dtype);
}

class Drafter {
 public:
  Drafter(std::string op, std::optional<int64_t> max_bytes)
      : op_(std::move(op)), max_bytes_(max_bytes) {}

  void add(const ForeignKernel& kernel) {
    const std::string name = claim_name(kernel.target, kernel_names_);
    const std::string file = keep_code(kernel);
    kernels_ += sprint("\n[kernels.{}]\n", name);
    kernels_ += line("code", sprint("\"{}/{}\"", op_, file));
    kernels_ += line("symbol", sprint("\"{}\"", as_text(kernel.symbol)));
    kernels_ += line("threads", number_or_todo(kernel.threads),
                     kernel.threads || kernel.most_threads == 0
                         ? ""
                         : sprint("at most {}", kernel.most_threads));
    kernels_ += line(
        "shared_bytes", std::to_string(kernel.dynamic_shared_bytes.value_or(0)),
        kernel.dynamic_shared_bytes ? "" : "dynamic shared memory, which no code object records");
    kernels_ += sprint("\n[kernels.{}.arguments]\n", name);
    const std::vector<std::string> bindings = add_arguments(kernel);
    add_variant(name, kernel, bindings);
  }

  Draft finish() {
    std::string& text = draft_.manifest;
    text =
        "# Drafted by `pyhip-aot adopt`. Replace each TODO, and check each line with a comment.\n";
    text += line("format", "1") + line("summary", sprint("\"{}\"", op_));
    if (alignment_ > 1) text += line("requires", sprint("[\"alignment >= {}\"]", alignment_));
    text += "\n[dims]\n";
    for (const std::string& name : dim_order_) {
      const int64_t multiple = multiples_.at(name);
      text += line(name, multiple > 1 ? sprint("{{ multiple_of = {} }}", multiple) : "{}");
    }
    if (!scalars_.empty()) text += "\n[scalars]\n" + scalars_;
    text += "\n[tensors]\n" + tensors_ + kernels_ + generals_;
    return draft_;
  }

 private:
  std::string keep_code(const ForeignKernel& kernel) {
    for (const auto& [file, code] : draft_.code) {
      if (code == kernel.code) return file;
    }
    const std::string stem = plain_name_from(kernel.file.stem().string(), "code");
    const std::string file = claim_name(stem + "_" + kernel.target, file_stems_) +=
        extension_for(kernel.code);
    return draft_.code.emplace(file, kernel.code).first->first;
  }

  // Returns what the step must bind; every other argument takes the field of its name.
  std::vector<std::string> add_arguments(const ForeignKernel& kernel) {
    std::set<std::string> taken = {"alignment", "blocks",  "cus",   "family",
                                   "null",      "scratch", "target"};
    std::vector<std::string> bindings;
    int64_t end = 0;
    for (const ForeignParameter& parameter : merge_paddings(kernel.parameters)) {
      const bool is_aligned_by_type = parameter.role != kZeros && parameter.role != kUnknown;
      const auto natural =
          static_cast<int64_t>(runtime::round_up(end, is_aligned_by_type ? parameter.bytes : 1));
      if (parameter.offset > natural) {
        kernels_ +=
            line(claim_name("pad", taken), sprint("{{ zeros = {} }}", parameter.offset - end));
      }
      end = parameter.offset + parameter.bytes;
      const std::string name =
          claim_name(plain_name_from(parameter.name, sprint("at_{}", parameter.offset)), taken);
      kernels_ += line(name, argument_type(parameter), parameter.note);
      if (parameter.role == kScratch) {
        const bool is_used = name == "global_scratch" && kernel.scratch_bytes_per_block > 0;
        bindings.push_back(sprint("{} = \"{}\"", name, is_used ? "scratch" : "null"));
      } else {
        add_field(name, parameter);
      }
    }
    return bindings;
  }

  static std::vector<ForeignParameter> merge_paddings(const std::vector<ForeignParameter>& all) {
    std::vector<ForeignParameter> merged;
    for (const ForeignParameter& parameter : all) {
      if (parameter.role == kZeros && !merged.empty() && merged.back().role == kZeros) {
        merged.back().bytes = parameter.offset + parameter.bytes - merged.back().offset;
      } else {
        merged.push_back(parameter);
      }
    }
    return merged;
  }

  // Kernels that name a parameter alike share its field, which must then suit them all.
  void add_field(const std::string& name, const ForeignParameter& parameter) {
    if (parameter.role == kZeros || parameter.role == kUnknown) return;
    if (parameter.role == kPointer) alignment_ = std::max(alignment_, parameter.multiple_of);
    const auto [multiple, is_new] = multiples_.try_emplace(name, 1);
    multiple->second = std::max(multiple->second, parameter.multiple_of);
    if (!is_new) return;
    if (parameter.role == kInteger) dim_order_.push_back(name);
    if (parameter.role == kFloat) scalars_ += line(name, "1.0");
    if (parameter.role != kPointer) return;
    tensors_ += line(name, sprint(R"({{ dtype = "{}", shape = ["TODO"]{}{} }})",
                                  parameter.dtype.empty() ? "TODO" : "'" + parameter.dtype + "'",
                                  parameter.is_const ? "" : R"(, access = "inout")",
                                  max_bytes_ ? sprint(", max_bytes = {}", *max_bytes_) : ""));
  }

  void add_variant(const std::string& name, const ForeignKernel& kernel,
                   const std::vector<std::string>& bindings) {
    const std::string targets = line("targets", sprint("[\"{}\"]", kernel.target));
    kernels_ += sprint("\n[variants.{}]\n", name) + targets;
    if (kernel.scratch_bytes_per_block > 0) {
      kernels_ +=
          line("workspace", sprint("{{ scratch = \"{} * TODO\" }}", kernel.scratch_bytes_per_block),
               "times the grid's blocks; the last [[general]] may have no workspace");
    }
    kernels_ += sprint("\n[[variants.{}.steps]]\n", name) + line("kernel", sprint("\"{}\"", name));
    if (kernel.cluster_blocks > 1) {
      kernels_ += line("grid", sprint("[\"{} * TODO\"]", kernel.cluster_blocks));
      kernels_ += line("cluster", sprint("[{}]", kernel.cluster_blocks));
    } else {
      kernels_ += line("grid", "[\"TODO\"]");
    }
    if (!bindings.empty()) kernels_ += line("arguments", sprint("{{ {} }}", join(bindings)));
    if (name == kernel.target) {
      generals_ += "\n[[general]]\n" + line("variant", sprint("\"{}\"", name)) + targets;
    }
  }

  std::string op_;
  std::optional<int64_t> max_bytes_;  // of each tensor
  Draft draft_;
  std::set<std::string> kernel_names_;
  std::set<std::string> file_stems_;
  std::map<std::string, int64_t> multiples_;  // of every field and tensor so far
  std::vector<std::string> dim_order_;
  int64_t alignment_ = 1;
  // Parts of the manifest.
  std::string scalars_;
  std::string tensors_;
  std::string kernels_;
  std::string generals_;
};

}  // namespace

std::string plain_name_from(std::string_view text, const std::string& otherwise) {
  std::string name = lower(text);
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  name.erase(0, name.find_first_not_of("_0123456789"));
  name = join(split(name.substr(0, kLongestName), "_"), "_");
  return name.empty() ? otherwise : name;
}

Draft draft_op(const std::string& op, const std::vector<ForeignKernel>& kernels) {
  std::optional<int64_t> max_bytes;
  for (const ForeignKernel& kernel : kernels) {
    for (const ForeignParameter& parameter : kernel.parameters)
      max_bytes = std::max(max_bytes, parameter.max_bytes);
  }
  Drafter drafter(op, max_bytes);
  for (const ForeignKernel& kernel : kernels) drafter.add(kernel);
  return drafter.finish();
}

}  // namespace pyhip_aot::tools
