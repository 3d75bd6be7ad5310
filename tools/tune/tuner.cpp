#include "tools/tune/tuner.h"

#include <algorithm>
#include <cmath>

#include "tools/plan/kernel_budget.h"
#include "tools/table/change.h"

namespace pyhip_aot::tools {
namespace {

// Building a few problems' candidates at a time keeps the compilers busy, yet lets the first
// results land early.
constexpr size_t kBatchProblems = 64;
constexpr size_t kNewKernelsForEachJob = 8;
// A measured row should stay one, even at some cost.
constexpr double kUntimedPenalty = 2;

double rounded(double us) { return std::max(0.01, std::round(us * 100) / 100); }

std::vector<Row> read_sound_table(const CompiledOp& op, const fs::path& db) {
  Faults faults;
  std::vector<Row> rows = read_table(table_path(db, op), op, faults);
  faults.throw_if_any();
  return rows;
}

Row* find_row(std::vector<Row>& rows, const Row& like) {
  const auto found = std::ranges::find_if(
      rows, [&](const Row& r) { return r.key == like.key && r.cus == like.cus; });
  return found != rows.end() ? &*found : nullptr;
}

}  // namespace

std::vector<Job> jobs_in_table(const CompiledOp& op, const fs::path& db, int64_t cus) {
  std::map<Key, Row> by_key;
  for (const Row& row : read_sound_table(op, db)) {
    Row& chosen = by_key.try_emplace(row.key, row).first->second;
    const int64_t calls = std::max(chosen.calls, row.calls);
    if (row.cus == cus) chosen = row;
    chosen.calls = calls;
  }
  std::vector<Job> jobs;
  for (auto& [key, row] : by_key) {
    if (!op.resolve(key).has_output()) continue;
    // A row whose variant has gone, or that no longer fits, is tuned afresh.
    Faults faults;
    if (!row.variant.empty())
      faults.attempt("", [&op, &choice = row] { configure_row(choice, op); });
    if (!faults.all().empty()) row.variant.clear();
    if (!faults.all().empty() || row.cus != cus) row.source = format::Source::Model;
    row.cus = cus;
    jobs.push_back({&op, row});
  }
  return jobs;
}

Tuner::Tuner(const Catalog& catalog, TuneSettings settings)
    : catalog_(catalog),
      settings_(std::move(settings)),
      journal_(settings_.build.work_dir),
      rules_{.device = settings_.device_name,
             .deadline = settings_.deadline,
             .tries_all = settings_.candidates == SIZE_MAX,
             .trusts_journal = !settings_.retune,
             .kernels_in_use = {}} {
  rules_.device += sprint(" ({} CUs)", settings_.cus);
}

void Tuner::drop_up_to_date(std::vector<Job>& jobs) {
  const auto is_measured = [&](const Job& job) {
    return job.row.source == format::Source::Measured && job.row.device == settings_.device_name;
  };
  std::map<const CompiledOp*, std::vector<Config>> measured;
  for (const Job& job : jobs) {
    if (is_measured(job)) measured[job.op].push_back(configure_row(job.row, *job.op));
  }
  for (const auto& entry : measured) {
    const CompiledOp& op = *entry.first;
    const CandidatePackage built(catalog_, settings_.build, op, entry.second, settings_.deadline);
    up_to_date_ += static_cast<int64_t>(std::erase_if(jobs, [&](const Job& job) {
      if (job.op != &op || !is_measured(job)) return false;
      const Config config = configure_row(job.row, op);
      if (job.row.digest.empty() || built.digest(config.name) != job.row.digest) return false;
      rules_.kernels_in_use.insert(config.main_kernel);
      return true;
    }));
  }
}

void Tuner::tune(std::vector<Job> jobs) {
  std::ranges::stable_sort(jobs, std::greater(), [](const Job& job) { return job.row.calls; });
  total_ = std::ssize(jobs);
  const size_t compilers = settings_.build.jobs > 0 ? settings_.build.jobs : default_jobs();
  std::set<std::string> kernels;
  for (auto next = jobs.begin(); next != jobs.end() && !is_out_of_time();) {
    std::vector<std::vector<Entry>> batches;  // one an op, in the order of their first jobs
    // Batches start small, so that a short budget reaches some rows.
    const size_t limit =
        kernels.size() + std::clamp(kernels.size(), compilers, kNewKernelsForEachJob * compilers);
    for (size_t taken = 0; next != jobs.end() && taken < kBatchProblems && kernels.size() < limit;
         ++next, ++taken) {
      auto batch = std::ranges::find(batches, next->op,
                                     [](const auto& entries) { return entries[0].job->op; });
      if (batch == batches.end()) batch = batches.emplace(batch);
      batch->push_back({&*next, choose_contenders(*next->op, next->row, settings_.candidates)});
      for (const Contender& contender : batch->back().contenders)
        kernels.insert(contender.config.main_kernel);
    }
    for (const std::vector<Entry>& batch : batches) {
      if (!is_out_of_time()) tune_batch(batch);
    }
  }
}

void Tuner::tune_batch(const std::vector<Entry>& batch) {
  std::vector<Config> configs;
  for (const Entry& entry : batch) {
    for (const Contender& contender : entry.contenders) configs.push_back(contender.config);
  }
  const CandidatePackage built(catalog_, settings_.build, *batch[0].job->op, configs,
                               settings_.deadline);
  Lab lab(built.package(), settings_.lab);
  for (const Entry& entry : batch) {
    if (!is_out_of_time()) tune_one(entry, lab, built);
  }
}

void Tuner::tune_one(const Entry& entry, Lab& lab, const CandidatePackage& built) {
  const CompiledOp& op = *entry.job->op;
  const Row& row = entry.job->row;
  const Experiment experiment = {op.name(), op.to_text(row.key), {.seed = seeds_()}};
  const std::string title = sprint("{} {}", op.name(), experiment.problem);
  const bool is_claimed = journal_.claim(rules_.device + title);
  std::vector<Row> rows = read_sound_table(op, settings_.db);
  const Row* now = find_row(rows, row);
  if (!is_claimed || (now != nullptr && now->source == format::Source::Measured &&
                      std::tie(now->us, now->digest) != std::tie(row.us, row.digest))) {
    ++left_to_others_;
    return;
  }

  const Clock::time_point start = Clock::now();
  ContestResult result;
  std::string failure = "no candidate passed";
  try {
    result = hold_contest(lab, journal_, built, experiment, entry.contenders, rules_);
  } catch (const Error& error) {
    failure =
        error.what();  // such as a problem too large for the device; the others may still work
  }
  for (const Finding& finding : result.rejected) {
    print_note(
        sprint("  skipped {} ({}): {}", finding.config, name_of(finding.outcome), finding.detail));
  }
  if (result.ran_out_of_time) return;
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  const std::string progress =
      sprint("[{}/{}] {}", std::ssize(results_.rows) + left_to_others_ + 1, total_, title);
  if (result.winner == nullptr) {
    ++failed_;
    print_note(sprint("{}: {}", progress, failure));
    results_.rows.push_back({op.name(), experiment.problem, Cell(), Cell(), result.tried,
                             result.rejected.size(), seconds});
    return;
  }
  const Config& config = result.winner->config;
  write_winner(*entry.job, result, built.digest(config.name));
  rules_.kernels_in_use.insert(config.main_kernel);
  print_note(
      sprint("{}: {:.2f} us with {}, of {} tried", progress, result.us, config.name, result.tried));
  results_.rows.push_back({op.name(), experiment.problem, config.name, rounded(result.us),
                           result.tried, result.rejected.size(), seconds});
}

void Tuner::record(Row& row, const Config& config, double us, const std::string& digest) const {
  assign(row, *config.variant, config.parameters);
  row.source = format::Source::Measured;
  row.us = rounded(us);
  row.device = settings_.device_name;
  row.digest = digest;
}

// The table is read again under its lock, so that what another tuner wrote meanwhile stays.
void Tuner::write_winner(const Job& job, const ContestResult& result, const std::string& digest) {
  const auto winner = [&](const Table& table) {
    Row row = job.row;
    table.for_each_row([&](const Row& now) {
      if (now.place() == job.row.place()) row = now;
    });
    record(row, result.winner->config, result.us, digest);
    return std::vector{row};
  };
  change_tables(settings_.db, {{job.op, winner}});
}

void Tuner::limit_kernels(const CompiledOp& op, size_t max_kernels) {
  std::vector<Row> rows = read_sound_table(op, settings_.db);
  const auto title_of = [&](const Row& row) {
    return sprint("{} {}", op.name(), op.to_text(row.key));
  };
  const auto config_of = [&](const Offer& offer, const Row& row) {
    return op.configure(*offer.variant, offer.parameters, row.key, row.cus);
  };
  std::vector<std::vector<Offer>> offers;
  std::map<std::string, Config> timed;
  for (const Row& row : rows) {
    for (const Offer& offer :
         offers.emplace_back(at_place(row.where, [&] { return offers_by_model(op, row); }))) {
      const Config config = config_of(offer, row);
      if (journal_.has_seen(rules_.device, title_of(row), config.name))
        timed.emplace(config.name, config);
    }
  }
  // Building them, which is quick the second time, tells which of the times are of today's code.
  std::vector<Config> configs;
  configs.reserve(timed.size());
  for (const auto& [name, config] : timed) configs.push_back(config);
  const CandidatePackage built(catalog_, settings_.build, op, configs, Clock::time_point::max());
  const auto finding_for = [&](const Config& config, const Row& row) -> std::optional<Finding> {
    if (row.cus != settings_.cus) return std::nullopt;
    return journal_.recall({rules_.device, title_of(row), config.name, built.digest(config.name)});
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    const std::optional<Finding> own = finding_for(config_of(offers[i][0], rows[i]), rows[i]);
    if (rows[i].source != format::Source::Measured) continue;
    const double own_us = own && own->passed() ? own->us : rows[i].us.value_or(1);
    for (Offer& offer : std::span(offers[i]).subspan(1)) {
      const std::optional<Finding> finding = finding_for(config_of(offer, rows[i]), rows[i]);
      offer.slowdown = finding && finding->passed() ? std::max(1.0, finding->us / own_us)
                                                    : offer.slowdown * kUntimedPenalty;
      if (finding && !finding->passed()) offer.slowdown = HUGE_VAL;
    }
  }

  const Allotment allotment = allot_kernels(op, offers, max_kernels);
  std::map<Row::Place, size_t> to_move;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (allotment.chosen[i] != offers[i].data()) to_move[rows[i].place()] = i;
  }
  const auto moved_rows = [&](const Table& table) {
    std::vector<Row> moved;
    table.for_each_row([&](Row& row) {
      const auto found = to_move.find(row.place());
      if (found == to_move.end()) return;
      const Row& judged = rows[found->second];
      if (std::tie(row.variant, row.parameters, row.us) !=
          std::tie(judged.variant, judged.parameters, judged.us)) {
        return;  // someone has chosen anew meanwhile
      }
      const Config config = config_of(*allotment.chosen[found->second], row);
      if (const std::optional<Finding> finding = finding_for(config, row);
          finding && finding->passed()) {
        record(row, config, finding->us, built.digest(config.name));
      } else {
        assign(row, *config.variant, config.parameters);
      }
      moved.push_back(std::move(row));
    });
    return moved;
  };
  if (!to_move.empty()) change_tables(settings_.db, {{&op, moved_rows}});
  print_note(sprint("{}: {}", shown(table_path(settings_.db, op)), allotment.summary()));
}

Report Tuner::report() const {
  const int64_t finished = std::ssize(results_.rows);
  Report report;
  report.add("results", results_)
      .add("device", settings_.device_name)
      .add("measured", finished - failed_);
  report.add("failed", failed_)
      .add("already_up_to_date", up_to_date_)
      .add("left_to_another_tuner", left_to_others_);
  report.add("left_for_lack_of_time", total_ - finished - left_to_others_)
      .add("candidates", shown(journal_.path()));
  return report;
}

}  // namespace pyhip_aot::tools
