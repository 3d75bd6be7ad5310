// `build`, and its first and last steps by themselves: `plan` and `pack`.
#include <list>

#include "tools/build/model_choices.h"
#include "tools/build/shard.h"
#include "tools/commands/common.h"
#include "tools/pack/pack.h"
#include "tools/pack/package_writer.h"
#include "tools/plan/kernel_budget.h"
#include "tools/table/database.h"

namespace pyhip_aot::tools {
namespace {

struct BuildOptions : Options {
  std::string only_target;
  bool skips_nvidia = false;
  bool only_tabled_ops = false;
  uint64_t max_kernels = 0;
  std::string shard;
};

bool has_only_ready_code(const BuildOptions& options, Catalog& catalog, const Target& target) {
  for (const std::string& op : chosen_ops(options, catalog.ops())) {
    const Manifest& manifest = catalog.op(op);
    for (const VariantSpec& variant : manifest.variants) {
      if (!target.is_among(variant.targets)) continue;
      for (const StepSpec& step : variant.steps) {
        if (step.kernel.empty()) continue;
        const KernelSpec* kernel = find_named(manifest.kernels, step.kernel);
        if (kernel == nullptr || kernel->form != KernelForm::kReady) return false;
      }
    }
  }
  return true;
}

std::vector<Target> buildable_targets(const BuildOptions& options, Catalog& catalog,
                                      Toolchains& toolchains) {
  std::vector<Target> targets;
  std::vector<Target> skipped;
  for (const std::string& name : options.targets) {
    if (find_named(targets, name) != nullptr) continue;
    const Target target = catalog.target(name);
    const bool may_skip = options.skips_nvidia && target.toolchain == Toolchain::kNvidia &&
                          name != options.only_target &&
                          !has_only_ready_code(options, catalog, target);
    (may_skip && !toolchains.find_compiler(target) ? skipped : targets).push_back(target);
  }
  if (targets.empty()) toolchains.compiler(skipped.at(0));
  if (!skipped.empty()) {
    print_note(sprint("skipping {}: {} was not found", names_of(skipped),
                      Toolchains::compiler_needed(skipped[0], options.compiler == "rtc")));
  }
  return targets;
}

void cut_kernels(std::vector<Row>& rows, const OpPlan& whole, size_t max_kernels) {
  const CompiledOp& op = whole.op();
  const size_t fewest = OpPlan(op).kernels().size();
  if (fewest > max_kernels) {
    print_note(sprint("{} on {} keeps the {} kernels of its general entries, and no other",
                      op.name(), op.target().name, fewest));
  }
  if (whole.kernels().size() == fewest) return;
  std::vector<std::vector<Offer>> offers;
  offers.reserve(rows.size());
  for (const Row& row : rows) offers.push_back(offers_by_model(op, row));
  const Allotment allotment = allot_kernels(op, offers, std::max(max_kernels, fewest));
  for (size_t i = 0; i < rows.size(); ++i) {
    const Offer& offer = *allotment.chosen[i];
    if (&offer != offers[i].data()) assign(rows[i], *offer.variant, offer.parameters);
  }
  print_line(sprint("{} on {}: {} kernels cut to {}", op.name(), op.target().name,
                    whole.kernels().size(), allotment.summary()));
}

OpPlan plan_op(const BuildOptions& options, Catalog& catalog, const CompiledOp& op,
               const Builder& builder, Faults& faults) {
  std::vector<Row> rows = read_table(table_path(tuning_db(options), op), op, faults);
  fill_from_model(rows, op, builder.folder_of(op.target()) / (op.name() + ".choices"),
                  builder.model_digest(catalog, op.name(), op.target()));
  OpPlan whole = plan_rows(op, rows, faults);
  const bool has_too_many = options.max_kernels > 0 && whole.kernels().size() > options.max_kernels;
  if (!faults.all().empty() || (!has_too_many && options.shard.empty())) return whole;
  if (has_too_many) cut_kernels(rows, whole, options.max_kernels);
  const Shard shard = parse_shard(options.shard);
  const uint64_t whole_digest = digest_of_text(plan_rows(op, rows, faults).draft_index());
  OpPlan part = plan_rows(op, rows_of_shard(std::move(rows), op, shard), faults);
  part.set_shards({shard.count, {shard.number}, whole_digest});
  return part;
}

uint64_t inputs_digest(const BuildOptions& options, Catalog& catalog, const Builder& builder,
                       const std::set<std::string>& ops, const Target& target) {
  std::string inputs = sprint("{} {}", options.max_kernels, options.shard);
  for (const std::string& op : ops) {
    const fs::path table = table_path(tuning_db(options), op, target);
    const std::string text = fs::exists(table) ? read_file(table, kMaxTextBytes) : "";
    inputs += sprint(" {}={}", op,
                     runtime::checksum(bytes_of(text), builder.model_digest(catalog, op, target)));
  }
  return runtime::checksum(bytes_of(inputs));
}

// Every table is checked before any plan is written.
void plan_targets(const BuildOptions& options, Catalog& catalog, const std::vector<Target>& targets,
                  Builder& builder) {
  const fs::path db = tuning_db(options);
  const std::vector<std::string> listed = chosen_ops(options, catalog.ops());
  for (const std::string& op : listed) catalog.op(op);  // a bad op explains a table without one
  require_readable_tables(catalog, db, chosen_ops(options, {}), options.targets);
  std::set<std::string> names(listed.begin(), listed.end());
  if (names.empty()) refuse("no folder of the templates has an op.toml");
  if (options.only_tabled_ops) {
    std::erase_if(names, [&](const std::string& op) {
      return std::ranges::none_of(options.targets, [&](const std::string& target) {
        return fs::exists(table_path(db, op, catalog.target(target)));
      });
    });
    if (names.empty())
      refuse("{} has no table for {}; import shapes for it first", shown(db),
             join(options.targets));
  }

  std::list<CompiledOp> ops;
  std::list<OpPlan> plans;
  std::vector<std::pair<uint64_t, std::vector<const OpPlan*>>> by_target;
  Faults faults;
  for (const Target& target : targets) {
    const uint64_t inputs = inputs_digest(options, catalog, builder, names, target);
    if (builder.keep_plan(target, inputs)) continue;
    by_target.push_back({inputs, {}});
    for (const std::string& name : names) {
      by_target.back().second.push_back(&plans.emplace_back(
          plan_op(options, catalog, ops.emplace_back(catalog, name, target), builder, faults)));
    }
  }
  faults.throw_if_any();
  for (const auto& [inputs, target_plans] : by_target) builder.plan(target_plans, inputs);
}

bool plan_command(const BuildOptions& options) {
  Catalog catalog = open_catalog(options);
  Builder builder(catalog, build_settings(options, options.output));
  const std::vector<Target> targets = buildable_targets(options, catalog, builder.toolchains());
  plan_targets(options, catalog, targets, builder);
  builder.generate();
  for (const Target& target : targets) {
    builder.prepare_for_ninja(target);
    print_line(shown(builder.folder_of(target) / kPlanFile));
  }
  return true;
}

bool pack_command(const BuildOptions& options) {
  write_file(options.output, pack_target(options.package, options.output));
  return true;
}

using Sections = std::map<std::pair<std::string, std::string>, SectionBytes>;  // by target and op

void take_sections(const fs::path& file, SectionBytes (*copy)(const runtime::Section&),
                   Sections& sections) {
  for (const runtime::Section& section : chosen_sections(runtime::Package::open(file), {}))
    sections[{std::string(section.target()), std::string(section.op())}] = copy(section);
}

bool build_command(const BuildOptions& options) {
  if (!options.only_target.empty() && !contains(options.targets, options.only_target)) {
    throw UsageError(sprint("--only {} is not among the targets", options.only_target));
  }
  parse_shard(options.shard);
  if (fs::is_directory(options.output))
    throw UsageError(sprint("-o {} is a folder; name a .pkg file", options.output));
  Catalog catalog = open_catalog(options);
  Builder builder(catalog, build_settings(options, options.output + ".build"));
  const std::vector<Target> targets = buildable_targets(options, catalog, builder.toolchains());
  std::vector<Target> rebuilt = targets;
  if (!options.only_target.empty()) rebuilt = {catalog.target(options.only_target)};
  Sections sections;
  if (!options.only_target.empty() && fs::exists(options.output))
    take_sections(options.output, copy_checked_section, sections);
  plan_targets(options, catalog, rebuilt, builder);
  builder.generate();
  for (const Target& target : rebuilt) {
    builder.build(target);
    take_sections(builder.package_of(target), copy_section, sections);
  }

  std::vector<SectionBytes> parts;
  std::vector<std::string> held;
  for (auto& [place, section] : sections) {
    if (!contains(held, section.target)) held.push_back(section.target);
    parts.push_back(std::move(section));
  }
  update_file(options.output, make_package(std::move(parts)));
  for (const Target& target : targets) {
    if (!contains(held, target.name))
      print_note(sprint("{} has no {} yet; build it without --only", options.output, target.name));
  }
  print_line(sprint("{}: {} KiB for {}", shown(options.output),
                    (fs::file_size(options.output) + 1023) / 1024, join(held)));
  return true;
}

}  // namespace

void add_build_commands(CommandLine& line) {
  auto build = line.add("build", build_command, "Build a package from tables and templates");
  build.targets().required().with_many_words().ops().with_many_words().sources().toolchain();
  build.add("--max-kernels", build.own.max_kernels, "For each op and target, at most this many");
  build.add("--tabled-ops", build.own.only_tabled_ops, "Leave out the ops that have no table");
  build.add("--shard", build.own.shard, "I/N: build the Ith of N parts, which merge joins");
  build.add("--only", build.own.only_target,
            "Rebuild this target alone, and keep the rest of the package");
  build.add("--skip-nvidia-without-nvcc", build.own.skips_nvidia,
            "Leave them out, and do not fail");
  build.output("The package to write; its work folder is this with .build added");

  auto plan = line.add("plan", plan_command, "Check the tables and write sources; compile nothing");
  plan.targets().required().with_many_words().ops().with_many_words().sources().toolchain();
  plan.add("--max-kernels", plan.own.max_kernels, "As for build").output("The work folder", {});

  auto pack =
      line.add("pack", pack_command, "Check compiled kernels against a plan, and pack them");
  pack.add("PLAN", pack.own.package, "A plan.json").required().output("The package to write");
}

}  // namespace pyhip_aot::tools
