// The stock package's choices for problems that people have, against the cost model's best.
#include <fstream>

#include "runtime/device.h"
#include "tests/runtime/support.h"
#include "tools/plan/generals.h"
#include "tools/support/text.h"

namespace pyhip_aot::testing {
namespace {

using namespace tools;

std::map<std::string, std::vector<Expression>> read_common_problems() {
  std::map<std::string, std::vector<Expression>> problems;
  std::ifstream file(PYHIP_AOT_SOURCE "/tests/tools/common_problems.txt");
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line[0] == '#') continue;
    const size_t space = line.find(' ');
    problems[line.substr(0, space)].push_back({line.substr(space + 1), line});
  }
  return problems;
}

int64_t predicted_ns(const CompiledOp& op, const Key& key, const runtime::Section& section,
                     const char* config_name) {
  const format::Config& config = *section.index().configs()->Get(section.find_config(config_name));
  const Variant& variant =
      op.variant(section.index().variants()->Get(config.variant())->name()->str());
  const std::vector<int64_t> parameters(config.parameters()->begin(), config.parameters()->end());
  return op.predict_ns(variant, parameters, key, op.target().cus).value_or(INT64_MAX);
}

}  // namespace

TEST_CASE("no common problem gets a kernel predicted at under 70% of the best one's speed") {
  const auto package = runtime::Package::open(kBuild + "/sim.pkg");
  const auto problems = read_common_problems();
  Catalog catalog({PYHIP_AOT_SOURCE "/templates"});
  std::vector<std::string> cliffs;
  size_t judged = 0;
  for (const format::SectionEntry* entry : package->entries()) {
    const auto lines = problems.find(entry->op()->str());
    if (lines == problems.end()) continue;
    const CompiledOp op(catalog, lines->first, catalog.target(entry->target()->str()));
    runtime::Device device(package, runtime::open_driver("target:" + op.target().name),
                           PYHIP_AOT_DEVICE_OPTIONS_INIT);
    runtime::Op& packed = device.op(op.name());
    for (const Key& key : legal_problems(op, lines->second)) {
      pyhip_aot_selection selection;
      packed.select(op.type().parse(op.to_text(key)), selection);
      if (selection.match == PYHIP_AOT_MATCH_EXACT) continue;  // a timing outranks the model
      const int64_t best = op.candidates(key, op.target().cus).at(0).predicted_ns;
      const int64_t percent =
          100 * best / predicted_ns(op, key, packed.section(), selection.config);
      ++judged;
      if (percent < 70) {
        cliffs.push_back(sprint("{}% {} {} {}: {}", percent, op.target().name, op.name(),
                                op.to_text(key), selection.config));
      }
    }
  }
  INFO(join(cliffs, "\n"));
  CHECK(cliffs.size() == 0);
  CHECK(judged > 100);
}

}  // namespace pyhip_aot::testing
