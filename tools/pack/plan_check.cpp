#include "tools/pack/plan_check.h"

#include <algorithm>

#include "runtime/drivers/driver.h"
#include "tools/package/bundle.h"

namespace pyhip_aot::tools {
namespace {

using Arguments = std::vector<PlannedArgument>;

constexpr int64_t kNewestPortableCodeObject = 5;
constexpr int64_t kNvidiaRegistersPerBlock = 65536;

void expect(std::string_view what, int64_t found, int64_t planned, std::string_view unit) {
  if (found != planned) refuse("its {} is {} {}, but the plan's is {}", what, found, unit, planned);
}

void check_template(const KernelFacts& facts, const PlannedKernel& plan) {
  if (facts.code_object_version > kNewestPortableCodeObject) {
    refuse(
        "its code object version is {}, which ROCm before 6.3 cannot load; compile with "
        "-mcode-object-version=5",
        facts.code_object_version);
  }
  expect("argument size", facts.argument_bytes, plan.argument_bytes, "bytes");
  if (!plan.derives_shared_bytes) {
    expect("static LDS (shared memory)", facts.static_shared_bytes, plan.static_shared_bytes,
           "bytes");
  }
  expect("block size", facts.threads, plan.threads, "threads");
}

void check_block(const KernelFacts& facts, const PlannedKernel& plan, const PlannedTarget& target) {
  if (facts.required_block) {
    const std::array<uint32_t, 3>& block = *facts.required_block;
    if (block[1] != 1 || block[2] != 1) {
      refuse("it needs blocks of {} x {} x {} threads, and a launch's have one axis", block[0],
             block[1], block[2]);
    }
    expect("block size", block[0], plan.threads, "threads");
  }
  if (facts.threads != 0 && plan.threads > facts.threads) {
    refuse("its blocks have at most {} threads, but the plan's have {}", facts.threads,
           plan.threads);
  }
  if (facts.target.starts_with("sm_") &&
      facts.registers * plan.threads > kNvidiaRegistersPerBlock) {
    refuse("{} threads of {} registers do not fit a block", plan.threads, facts.registers);
  }
  if (facts.static_shared_bytes + plan.dynamic_shared_bytes > target.shared_limit) {
    refuse("it has {} bytes of static LDS (shared memory) and shared_bytes adds {}, but {} has {}",
           facts.static_shared_bytes, plan.dynamic_shared_bytes, target.name, target.shared_limit);
  }
}

template <class A, class B>
int64_t shared_bytes(const A& a, const B& b) {
  return std::max<int64_t>(
      0, std::min(a.offset + a.bytes, b.offset + b.bytes) - std::max(a.offset, b.offset));
}

// A parameter of over 8 bytes is a struct: the manifest lists its fields, which may leave holes.
void check_parameter(const KernelParameter& parameter, size_t number, const Arguments& arguments) {
  const std::string title = sprint("its parameter {} ({}{} bytes at offset {})", number + 1,
                                   parameter.name.empty() ? "" : parameter.name + ", ",
                                   parameter.bytes, parameter.offset);
  int64_t given = 0;
  for (const PlannedArgument& argument : arguments) {
    const int64_t overlap = shared_bytes(parameter, argument);
    given += overlap;
    if (overlap == 0 || argument.name.empty()) continue;
    if (overlap != argument.bytes) {
      refuse("{} does not match argument {} ({} bytes at offset {})", title, argument.name,
             argument.bytes, argument.offset);
    }
    if (parameter.bytes == 8 &&
        parameter.is_pointer.value_or(argument.is_pointer) != argument.is_pointer) {
      refuse("{} is {}, but argument {} is {}", title,
             argument.is_pointer ? "a value" : "a pointer", argument.name,
             argument.is_pointer ? "a pointer" : "a value");
    }
  }
  if (given == 0) refuse("{} has no argument in the manifest", title);
  if (parameter.bytes <= 8 && given != parameter.bytes)
    refuse("{} is given only {} bytes", title, given);
}

void check_parameters(const KernelFacts& facts, const PlannedKernel& plan,
                      const Arguments& arguments) {
  if (facts.parameters.size() > runtime::kMaxParameters) {
    refuse("it has {} parameters, and the limit is {}", facts.parameters.size(),
           runtime::kMaxParameters);
  }
  for (size_t i = 0; i < facts.parameters.size(); ++i)
    check_parameter(facts.parameters[i], i, arguments);
  for (const PlannedArgument& argument : arguments) {
    const auto takes_it = [&](const KernelParameter& p) { return shared_bytes(p, argument) > 0; };
    if (!argument.name.empty() && std::ranges::none_of(facts.parameters, takes_it)) {
      refuse("it has no parameter for argument {}, at offset {}", argument.name, argument.offset);
    }
  }
  if (facts.argument_bytes > plan.argument_bytes) {
    expect("argument size", facts.argument_bytes, plan.argument_bytes, "bytes");
  }
}

}  // namespace

bool is_code_for(std::string_view code_target, std::string_view target) {
  // A cubin's header leaves out the a or f of a target's name.
  if (code_target.starts_with("sm_") && (target.ends_with('a') || target.ends_with('f')))
    target.remove_suffix(1);
  return processor_of(code_target) == target;
}

void check_against_plan(const KernelFacts& facts, const PlannedKernel& plan, const PlannedOp& op,
                        const PlannedTarget& target) {
  if (!is_code_for(facts.target, target.name)) {
    refuse("its target is {}, but the plan's is {}", facts.target, target.name);
  }
  if (plan.form == KernelForm::kTemplate) return check_template(facts, plan);
  check_block(facts, plan, target);
  check_parameters(facts, plan, op.argument_lists.at(plan.argument_list));
}

}  // namespace pyhip_aot::tools
