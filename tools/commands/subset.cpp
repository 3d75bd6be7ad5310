// `subset`: a smaller package, for some targets, ops or shapes.
#include <set>

#include "tools/commands/shapes.h"
#include "tools/package/section_contents.h"

namespace pyhip_aot::tools {
namespace {

using runtime::Section;

struct SubsetOptions : ShapeOptions {};

// The rows that the shapes select, at each CU count that they or the section name.
std::set<RowKey> selected_rows(const SectionContents& contents, const DemandList& demands) {
  const Section& section = *contents.base;
  std::set<int64_t> cu_counts = {section.index().provenance()->cus()};
  for (const auto& [key, row] : contents.rows) cu_counts.insert(key.point.back());
  std::vector<const Demand*> own;
  for (const Demand& demand : demands.served()) {
    if (demand.target != section.target() || demand.op != section.op()) continue;
    own.push_back(&demand);
    if (demand.cus > 0) cu_counts.insert(demand.cus);
  }

  std::set<RowKey> selected;
  for (const int64_t cus : cu_counts) {
    const runtime::Controls controls = {.cus = cus};
    const runtime::ProblemType type(section.op(), section.signature(), cus);
    const runtime::Selector selector(section, controls);
    for (const Demand* demand : own) {
      const runtime::ResolvedProblem problem(type, demand->problem.values);
      const uint32_t row = at_place(demand->where, [&] { return selector.choose(problem).row; });
      if (row != runtime::kNoRow) selected.insert(row_key(section, problem.group(), row));
    }
  }
  return selected;
}

std::vector<SectionBytes> cut_to_shapes(const PackagePointer& package,
                                        const std::vector<Section>& sections,
                                        SubsetOptions options) {
  // Each shape counts for every target that is kept, whichever one its file was written on.
  options.targets.clear();
  for (const Section& section : sections) {
    if (!contains(options.targets, section.target()))
      options.targets.emplace_back(section.target());
  }
  const PackageDemand demands(package, options);
  Report report;
  demands.list().add_to(report);
  print_note(report.render(Format::kTable));
  if (demands.list().served().empty()) {
    refuse("{} serves none of the shapes in {}; check the files, or leave out --shapes",
           package->name(), join(options.words));
  }

  std::vector<SectionBytes> kept;
  for (const Section& section : sections) {
    SectionContents contents(section);
    const std::set<RowKey> selected = selected_rows(contents, demands.list());
    std::erase_if(contents.rows, [&](const auto& row) { return !selected.contains(row.first); });
    kept.push_back(write_section(contents));
  }
  return kept;
}

bool subset_command(const SubsetOptions& options) {
  const PackagePointer package = runtime::Package::open(options.package);
  const std::vector<Section> sections = chosen_sections(package, options);
  std::vector<SectionBytes> kept;
  if (options.words.empty()) {
    for (const Section& section : sections) kept.push_back(copy_checked_section(section));
  } else {
    kept = cut_to_shapes(package, sections, options);
  }
  print_line(write_package(options.output, std::move(kept)));
  return true;
}

}  // namespace

void add_subset_command(CommandLine& line) {
  auto subset = line.add("subset", subset_command, "Keep some targets, ops or shapes of a package");
  subset.package().targets().ops().output("The package to write");
  subset
      .add("--shapes", subset.own.words,
           "Files as for `db import`: keep the rows that they select, and the general variants")
      .with_many_words();
  add_model_flags(subset, subset.own);
}

}  // namespace pyhip_aot::tools
