// `db check`: every fault of the tables, and the timings of kernels that have changed since.
#include "tools/commands/common.h"
#include "tools/table/database.h"
#include "tools/tune/candidate_package.h"

namespace pyhip_aot::tools {
namespace {

struct CheckOptions : Options {
  bool skips_digests = false;
  bool is_strict = false;
};

// Only the compiler can tell whether an edit changed a kernel, so the measured ones are built.
// False if there is no compiler.
bool find_stale(const CheckOptions& options, const Catalog& catalog, const CompiledOp& op,
                const std::vector<std::pair<Row, Config>>& measured,
                std::vector<std::string>& stale) {
  const BuildSettings settings = cached_build_settings(options, tuning_db(options), "tune");
  if (!Toolchains(settings.toolchains).find_compiler(op.target())) {
    print_note(sprint("{}: without {}, its timings cannot be checked for age",
                      shown(table_path(tuning_db(options), op)),
                      Toolchains::compiler_needed(op.target())));
    return false;
  }
  std::vector<Config> configs;
  configs.reserve(measured.size());
  for (const auto& [row, config] : measured) configs.push_back(config);
  const CandidatePackage built(catalog, settings, op, configs, Clock::time_point::max());
  for (const auto& [row, config] : measured) {
    if (!row.digest.empty() && built.digest(config.name) == row.digest) continue;
    std::string cause = config.main_kernel + " has changed since it was timed";
    if (row.digest.empty()) cause = "it has no digest";
    if (built.digest(config.name).empty()) cause = config.main_kernel + " no longer compiles";
    stale.push_back(
        sprint("{}: stale timing: {}; `pyhip-aot tune` measures it again", row.where, cause));
  }
  return true;
}

// By file, then by line.
void sort_by_place(std::vector<std::string>& messages) {
  std::ranges::stable_sort(messages, {}, [](const std::string& message) {
    const size_t colon = message.find(".csv:");
    if (colon == message.npos) return std::pair(std::string(), int64_t{0});
    const size_t line = colon + std::string_view(".csv:").size();
    return std::pair(
        message.substr(0, colon),
        parse_integer(message.substr(line, message.find(':', line) - line)).value_or(0));
  });
}

bool check_command(const CheckOptions& options) {
  Catalog catalog = open_catalog(options);
  const fs::path db = tuning_db(options);
  Faults faults;
  std::vector<std::string> stale;
  int64_t row_count = 0;
  int64_t unchecked = 0;
  const std::list<CompiledOp> tables =
      find_tables(catalog, db, options.ops, options.targets, faults);
  for (const CompiledOp& op : tables) {
    std::vector<std::pair<Row, Config>> measured;
    visit_table(table_path(db, op), op, faults, [&](const Row& row) {
      ++row_count;
      if (row.variant.empty()) return;  // the general variant fits any legal row
      faults.attempt(row.where, [&] {
        const Config config = configure_row(row, op);
        if (row.source == format::Source::Measured) measured.emplace_back(row, config);
      });
    });
    if (measured.empty()) continue;
    if (options.skips_digests || !find_stale(options, catalog, op, measured, stale))
      unchecked += std::ssize(measured);
  }

  std::vector<std::string> found = faults.all();
  sort_by_place(found);
  if (options.format == Format::kJson) {
    print_line(Report()
                   .add("tables", tables.size())
                   .add("rows", row_count)
                   .add("faults", found)
                   .add("stale", stale)
                   .add("unchecked_timings", unchecked)
                   .render(options.format));
  } else {
    for (const std::vector<std::string>* messages : {&found, &stale}) {
      if (!messages->empty()) print_line(join(*messages, "\n"));
    }
    print_line(sprint(
        "{} in {}: {}, {}{}", counted(row_count, "row"), counted(std::ssize(tables), "table"),
        counted(std::ssize(found), "fault"), counted(std::ssize(stale), "stale timing"),
        unchecked > 0 ? sprint(", {} not checked", counted(unchecked, "timing")) : ""));
  }
  const bool is_fresh = stale.empty() && (unchecked == 0 || options.skips_digests);
  return found.empty() && (is_fresh || !options.is_strict);
}

}  // namespace

void add_db_check_command(CommandLine& line) {
  auto check =
      line.add("db check", check_command, "Find faults in the tables, and timings that are stale");
  check.ops().targets().sources().toolchain().format();
  check.add("--no-compile", check.own.skips_digests,
            "Do not build the measured kernels to see if they changed");
  check.add("--strict", check.own.is_strict,
            "Exit with 1 for a timing that is stale or cannot be checked");
}

}  // namespace pyhip_aot::tools
