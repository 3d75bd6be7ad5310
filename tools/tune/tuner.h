// Measures rows on a device and writes the winners into their tables.
#pragma once

#include <random>

#include "tools/support/report.h"
#include "tools/tune/contest.h"

namespace pyhip_aot::tools {

struct TuneSettings {
  fs::path db;
  BuildSettings build;
  LabSettings lab;
  std::string device_name;
  int64_t cus;
  size_t candidates;  // SIZE_MAX for all
  bool retune;
  Clock::time_point deadline;
};

// A row to measure, at the device's CU count.
struct Job {
  const CompiledOp* op;
  Row row;
};

// A job for each key in the op's table; the row for `cus`, if there is one, stands for its key.
std::vector<Job> jobs_in_table(const CompiledOp& op, const fs::path& db, int64_t cus);

class Tuner {
 public:
  Tuner(const Catalog& catalog, TuneSettings settings);

  // Drops the jobs that were measured on this kind of device with the code as it is now.
  void drop_up_to_date(std::vector<Job>& jobs);

  // The most-called first, until the deadline.
  void tune(std::vector<Job> jobs);

  // Moves rows to other candidates that were timed for them, until the table needs no more kernels.
  void limit_kernels(const CompiledOp& op, size_t max_kernels);

  Report report() const;
  bool found_a_kernel_for_all() const { return failed_ == 0; }

 private:
  struct Entry {
    const Job* job;
    std::vector<Contender> contenders;
  };

  bool is_out_of_time() const { return Clock::now() >= settings_.deadline; }
  void tune_batch(const std::vector<Entry>& batch);
  void tune_one(const Entry& entry, Lab& lab, const CandidatePackage& built);
  void record(Row& row, const Config& config, double us, const std::string& digest) const;
  void write_winner(const Job& job, const ContestResult& result, const std::string& digest);

  const Catalog& catalog_;
  TuneSettings settings_;
  Journal journal_;
  ContestRules rules_;
  std::random_device seeds_;
  Listing results_ = {{"op", "problem", "config", "us", "tried", "rejected", "seconds"}};
  int64_t total_ = 0;
  int64_t up_to_date_ = 0;
  int64_t left_to_others_ = 0;
  int64_t failed_ = 0;
};

}  // namespace pyhip_aot::tools
