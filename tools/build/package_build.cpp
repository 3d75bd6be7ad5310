#include "tools/build/package_build.h"

#include <list>

#include "tools/build/left_out.h"
#include "tools/build/model_choices.h"
#include "tools/build/shard.h"
#include "tools/package/package_writer.h"
#include "tools/plan/kernel_budget.h"
#include "tools/table/database.h"

namespace pyhip_aot::tools {
namespace {

std::vector<std::string> ops_of(const BuildRequest& request, const Catalog& catalog) {
  return request.ops.empty() ? catalog.ops() : request.ops;
}

bool has_only_ready_code(const BuildRequest& request, Catalog& catalog, const Target& target) {
  for (const std::string& op : ops_of(request, catalog)) {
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

std::vector<Target> buildable_targets(const BuildRequest& request, Catalog& catalog,
                                      Toolchains& toolchains) {
  std::vector<Target> targets;
  std::vector<Target> skipped;
  for (const std::string& name : request.targets) {
    if (find_named(targets, name) != nullptr) continue;
    const Target target = catalog.target(name);
    const bool may_skip = request.skips_nvidia && target.toolchain == Toolchain::kNvidia &&
                          name != request.only_target &&
                          !has_only_ready_code(request, catalog, target);
    (may_skip && !toolchains.find_compiler(target) ? skipped : targets).push_back(target);
  }
  if (targets.empty()) toolchains.compiler(skipped.at(0));
  if (!skipped.empty()) {
    print_note(sprint("skipping {}: {} was not found", names_of(skipped),
                      Toolchains::compiler_needed(skipped[0], toolchains.uses_rtc(skipped[0]))));
  }
  return targets;
}

// The fewest kernels that the model finds about as fast as all.
Allotment allot_enough(const CompiledOp& op, const std::vector<std::vector<Offer>>& offers,
                       size_t fewest) {
  constexpr size_t kMostKernels = 16;
  for (size_t kernels = fewest;; ++kernels) {
    Allotment allotment = allot_kernels(op, offers, kernels);
    if (kernels >= kMostKernels ||
        (allotment.mean_slowdown < 1.015 && allotment.worst_slowdown < 1.06))
      return allotment;
  }
}

// A `max_kernels` of 0 asks for enough.
void cut_kernels(std::vector<Row>& rows, const OpPlan& whole, size_t max_kernels) {
  const CompiledOp& op = whole.op();
  const size_t fewest = OpPlan(op).kernels().size();
  if (max_kernels > 0 && fewest > max_kernels) {
    print_note(sprint("{} on {} keeps the {} kernels of its general entries, and no other",
                      op.name(), op.target().name, fewest));
  }
  if (whole.kernels().size() == fewest) return;
  std::vector<std::vector<Offer>> offers;
  offers.reserve(rows.size());
  for (const Row& row : rows) offers.push_back(offers_by_model(op, row));
  const Allotment allotment = max_kernels == 0
                                  ? allot_enough(op, offers, fewest)
                                  : allot_kernels(op, offers, std::max(max_kernels, fewest));
  for (size_t i = 0; i < rows.size(); ++i) {
    const Offer& offer = *allotment.chosen[i];
    if (&offer != offers[i].data()) assign(rows[i], *offer.variant, offer.parameters);
  }
  if (allotment.kernels == whole.kernels().size()) return;
  print_line(sprint("{} on {}: {} kernels cut to {}", op.name(), op.target().name,
                    whole.kernels().size(), allotment.summary()));
}

OpPlan plan_op(const BuildRequest& request, Catalog& catalog, CompiledOp& op,
               const Builder& builder, Faults& faults) {
  std::vector<Row> rows = read_table(table_path(request.db, op), op, faults);
  std::erase_if(rows, [&](const Row& row) { return op.leaves_out(row.variant); });
  if (request.is_for_one_model) {
    std::vector<Key> keys;
    std::ranges::transform(rows, std::back_inserter(keys), &Row::key);
    op.serve_only_options_of(keys);
  }
  fill_from_model(rows, op, builder.folder_of(op.target()) / (op.name() + ".choices"),
                  digest_of_text(std::to_string(op.variants().size()),
                                 builder.model_digest(catalog, op.name(), op.target())));
  OpPlan whole = plan_rows(op, rows, faults);
  const bool has_too_many = request.max_kernels > 0 ? whole.kernels().size() > request.max_kernels
                                                    : request.is_for_one_model;
  if (!faults.all().empty() || (!has_too_many && request.shard.empty())) return whole;
  if (has_too_many) cut_kernels(rows, whole, request.max_kernels);
  const Shard shard = parse_shard(request.shard);
  const uint64_t whole_digest = digest_of_text(plan_rows(op, rows, faults).draft_index());
  OpPlan part = plan_rows(op, rows_of_shard(std::move(rows), op, shard), faults);
  part.set_shards({shard.count, {shard.number}, whole_digest});
  return part;
}

uint64_t inputs_digest(const BuildRequest& request, Catalog& catalog, const Builder& builder,
                       const std::set<std::string>& ops, const Target& target) {
  std::string inputs =
      sprint("{} {} {}", request.max_kernels, request.shard, request.is_for_one_model);
  if (const auto bans = request.bans.find(target.architecture); bans != request.bans.end())
    inputs += join(std::vector(bans->second.begin(), bans->second.end()));
  for (const std::string& op : ops) {
    const fs::path table = table_path(request.db, op, target);
    const std::string text = fs::exists(table) ? read_file(table, kMaxTextBytes) : "";
    inputs += sprint(" {}={}", op,
                     runtime::checksum(bytes_of(text), builder.model_digest(catalog, op, target)));
  }
  return runtime::checksum(bytes_of(inputs));
}

// Adds the op to `ops`, unless it lacks so many variants that some problem would have no kernel.
bool compile_op(Catalog& catalog, const std::string& name, const Target& target,
                const LeftOut& left_out, std::list<CompiledOp>& ops,
                std::vector<std::string>& notes) {
  std::set<std::string> variants;
  for (const auto& [variant, reason] : left_out.variants_of(catalog, name, target)) {
    variants.insert(variant);
    notes.push_back(
        sprint("{} leaves out variant {} of {}: {}", target.name, variant, name, reason));
  }
  const CompiledOp& op = ops.emplace_back(catalog, name, target, variants);
  if (variants.empty()) return true;
  Faults faults;
  faults.attempt("", [&] { const OpPlan generals(op); });
  if (faults.all().empty()) return true;
  notes.push_back(
      sprint("{} leaves out {}, since no other variant takes every problem", target.name, name));
  return false;
}

// Every table is checked before any plan is written. Gives notes on what was left out.
std::vector<std::string> plan_targets(const BuildRequest& request, Catalog& catalog,
                                      const std::vector<Target>& targets, Builder& builder,
                                      const LeftOut& left_out = {}) {
  const fs::path& db = request.db;
  const std::vector<std::string> listed = ops_of(request, catalog);
  for (const std::string& op : listed) catalog.op(op);  // a bad op explains a table without one
  require_readable_tables(catalog, db, request.ops, request.targets);
  std::set<std::string> names(listed.begin(), listed.end());
  if (names.empty()) refuse("no folder of the templates has an op.toml");
  if (request.only_tabled_ops) {
    std::erase_if(names, [&](const std::string& op) {
      return std::ranges::none_of(request.targets, [&](const std::string& target) {
        return fs::exists(table_path(db, op, catalog.target(target)));
      });
    });
    if (names.empty())
      refuse("{} has no table for {}; import shapes for it first", shown(db),
             join(request.targets));
  }

  std::list<CompiledOp> ops;
  std::list<OpPlan> plans;
  std::vector<std::pair<std::optional<uint64_t>, std::vector<const OpPlan*>>> by_target;
  std::vector<std::string> notes;
  Faults faults;
  for (const Target& target : targets) {
    // A plan that leaves something out is never kept, since a source may be mended.
    std::optional<uint64_t> inputs;
    const auto is_whole = [&](auto& op) {
      return left_out.variants_of(catalog, op, target).empty();
    };
    if (std::ranges::all_of(names, is_whole))
      inputs = inputs_digest(request, catalog, builder, names, target);
    if (inputs && builder.keep_plan(target, *inputs)) continue;
    by_target.push_back({inputs, {}});
    for (const std::string& name : names) {
      if (!compile_op(catalog, name, target, left_out, ops, notes)) continue;
      by_target.back().second.push_back(
          &plans.emplace_back(plan_op(request, catalog, ops.back(), builder, faults)));
      if (const auto bans = request.bans.find(target.architecture); bans != request.bans.end())
        plans.back().leave_out(bans->second);
    }
    if (by_target.back().second.empty())
      refuse("{}\nno op is left for {}; build for a GPU target", join(notes, "\n"), target.name);
  }
  faults.throw_if_any();
  for (const auto& [inputs, target_plans] : by_target) builder.plan(target_plans, inputs);
  return notes;
}

// Only its compiler can tell whether the simulator can run a source.
void plan_what_compiles(const BuildRequest& request, Catalog& catalog,
                        const std::vector<Target>& targets, Builder& builder) {
  LeftOut left_out;
  std::vector<std::string> notes;
  for (bool has_failures = true; has_failures;) {
    notes = plan_targets(request, catalog, targets, builder, left_out);
    builder.generate();
    has_failures = false;
    for (const Target& target : targets) {
      if (target.toolchain == Toolchain::kSimulator)
        has_failures |= left_out.add_failures(builder.try_simulating_sources(target));
    }
  }
  for (const std::string& note : notes) print_note(note);
}

using Sections = std::map<std::pair<std::string, std::string>, SectionBytes>;  // by target and op

void take_sections(const fs::path& file, SectionBytes (*copy)(const runtime::Section&),
                   Sections& sections) {
  const auto package = runtime::Package::open(file);
  for (const format::SectionEntry* entry : package->entries())
    sections[{entry->target()->str(), entry->op()->str()}] = copy({package, *entry});
}

}  // namespace

std::vector<Target> plan_build(const BuildRequest& request, Catalog& catalog, Builder& builder) {
  std::vector<Target> targets = buildable_targets(request, catalog, builder.toolchains());
  for (const std::string& note : plan_targets(request, catalog, targets, builder)) print_note(note);
  builder.generate();
  for (const Target& target : targets) builder.prepare_for_ninja(target);
  return targets;
}

std::string build_package(const BuildRequest& request, Catalog& catalog, Builder& builder,
                          const fs::path& output) {
  const std::vector<Target> targets = buildable_targets(request, catalog, builder.toolchains());
  std::vector<Target> rebuilt = targets;
  if (!request.only_target.empty()) rebuilt = {catalog.target(request.only_target)};
  Sections sections;
  if (!request.only_target.empty() && fs::exists(output))
    take_sections(output, copy_checked_section, sections);
  plan_what_compiles(request, catalog, rebuilt, builder);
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
  update_file(output, make_package(std::move(parts)));
  for (const Target& target : targets) {
    if (!contains(held, target.name))
      print_note(sprint("{} has no {} yet; build it without --only", shown(output), target.name));
  }
  return sprint("{}: {} KiB for {}", shown(output), (fs::file_size(output) + 1023) / 1024,
                join(held));
}

}  // namespace pyhip_aot::tools
