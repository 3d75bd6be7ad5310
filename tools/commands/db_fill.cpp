// `db fill`: writes the model's choice into the rows that name no variant.
#include <atomic>
#include <cmath>
#include <ranges>

#include "tools/commands/common.h"
#include "tools/plan/kernel_budget.h"
#include "tools/support/parallel.h"
#include "tools/table/change.h"
#include "tools/table/database.h"
#include "tools/tune/candidate_package.h"

namespace pyhip_aot::tools {
namespace {

constexpr int64_t kRowsForEachThread = 16;
constexpr int64_t kRowsBetweenReports = 500;

struct FillOptions : Options {
  uint64_t max_kernels = UINT64_MAX;
  bool skips_compiling = false;
};

// The choices for one table. They are made with no lock held, since that may take minutes.
class TableFill {
 public:
  TableFill(const CompiledOp& op, const fs::path& db, Faults& faults)
      : op_(op), file_(table_path(db, op)) {
    visit_table(file_, op, faults, [&](Row& row) {
      if (row.variant.empty()) return open_rows_.push_back(std::move(row));
      faults.attempt(row.where, [&] {
        for (const std::string& kernel : kernel_names(configure_row(row, op))) kept_.insert(kernel);
      });
    });
    if (has_work()) faults.attempt("", [&] { require_tunable(db, op); });
  }

  bool has_work() const { return !open_rows_.empty(); }

  // Gives a line that sums the choices up. Only a compiler can tell which kernels spill.
  std::string choose(size_t max_kernels, const Catalog& catalog,
                     const std::optional<BuildSettings>& compiling) {
    for (std::set<std::string> spilling;;) {
      auto offers = gather_offers(max_kernels != UINT64_MAX || !spilling.empty());
      for (Offer& offer : offers | std::views::join) {
        const auto spills = [&](const std::string& kernel) { return spilling.contains(kernel); };
        if (std::ranges::any_of(offer.kernels, spills)) offer.slowdown = HUGE_VAL;
      }
      const Allotment allotment = allot_kernels(op_, offers, max_kernels, kept_);
      std::vector<Config> configs;
      for (size_t i = 0; i < open_rows_.size(); ++i) {
        const Row& row = open_rows_[i];
        const Offer& offer = *allotment.chosen[i];
        chosen_.insert_or_assign(row.place(), offer);
        if (compiling)
          configs.push_back(op_.configure(*offer.variant, offer.parameters, row.key, row.cus));
      }
      const size_t known = spilling.size();
      if (compiling) {
        const CandidatePackage built(catalog, *compiling, op_, configs, Clock::time_point::max());
        spilling.merge(built.spilling_kernels());
      }
      if (spilling.size() == known) return sprint("{}: {}", shown(file_), allotment.summary());
    }
  }

  const Target& target() const { return op_.target(); }

  // Rows that were added, removed or given a variant meanwhile are left so.
  TableChange change() const {
    return {&op_, [this](const Table& table) {
              std::vector<Row> rows;
              table.for_each_row([&](Row& row) {
                const auto choice = chosen_.find(row.place());
                if (!row.variant.empty() || choice == chosen_.end()) return;
                assign(row, *choice->second.variant, choice->second.parameters);
                rows.push_back(std::move(row));
              });
              return rows;
            }};
  }

 private:
  std::vector<std::vector<Offer>> gather_offers(bool with_slower) const {
    const int64_t count = std::ssize(open_rows_);
    std::vector<std::vector<Offer>> offers(count);
    std::atomic<int64_t> done = 0;
    const auto gather = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Row& row = open_rows_[i];
        offers[i] = at_place(row.where, [&] { return offers_by_model(op_, row, with_slower); });
        if (const int64_t now = ++done; now % kRowsBetweenReports == 0)
          print_note(sprint("[{}/{}] {}", now, count, shown(file_)));
      }
      return true;
    };
    gather(0,
           1);  // the op lists its search space at the first use, which threads must not race for
    map_ranges(count - 1, kRowsForEachThread,
               [&](int64_t begin, int64_t end) { return gather(begin + 1, end + 1); });
    return offers;
  }

  const CompiledOp& op_;
  fs::path file_;
  std::vector<Row> open_rows_;
  std::set<std::string> kept_;  // the kernels of the other rows
  std::map<Row::Place, Offer> chosen_;
};

std::optional<BuildSettings> settings_to_compile(const FillOptions& options, const Target& target) {
  if (options.skips_compiling) return std::nullopt;
  BuildSettings settings = cached_build_settings(options, tuning_db(options), "tune");
  if (Toolchains(settings.toolchains).find_compiler(target)) return settings;
  print_note(sprint("without {}, the choices for {} cannot be checked for spills",
                    Toolchains::compiler_needed(target), target.name));
  return std::nullopt;
}

bool fill_command(const FillOptions& options) {
  Catalog catalog = open_catalog(options);
  const fs::path db = writable_tuning_db(options);
  Faults faults;
  const std::list<CompiledOp> tables =
      find_tables(catalog, db, options.ops, options.targets, faults);
  std::list<TableFill> fills;
  for (const CompiledOp& op : tables) {
    if (!fills.emplace_back(op, db, faults).has_work()) fills.pop_back();
  }
  faults.throw_if_any();
  std::vector<std::string> summaries;
  std::vector<TableChange> changes;
  for (TableFill& fill : fills) {
    summaries.push_back(
        fill.choose(options.max_kernels, catalog, settings_to_compile(options, fill.target())));
    changes.push_back(fill.change());
  }
  change_tables(db, changes);
  print_line(fills.empty() ? "every row already names a variant" : join(summaries, "\n"));
  return true;
}

}  // namespace

void add_db_fill_command(CommandLine& line) {
  auto fill = line.add("db fill", fill_command,
                       "Write the cost model's choice into rows that name no variant");
  fill.ops().targets().sources().toolchain();
  fill.add("--max-kernels", fill.own.max_kernels, "For each table, at most this many");
  fill.add("--no-compile", fill.own.skips_compiling,
           "Do not build the chosen kernels to see if they spill");
}

}  // namespace pyhip_aot::tools
