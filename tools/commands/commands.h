// The commands of `pyhip-aot`. Each returns whether its checks passed, or throws Error.
#pragma once

#include <string>
#include <vector>

#include "tools/support/report.h"

namespace pyhip_aot::tools {

// The command line. A command reads the fields that main.cpp gives it flags for.
struct Options {
  Format format = Format::kTable;
  std::string package;
  std::string output;
  std::vector<std::string> words;  // OP key=value..., filters or files
  std::vector<std::string> ops;
  std::vector<std::string> targets;

  // Selecting and running.
  std::string device;
  std::string config;
  int cus = 0;
  uint64_t max_workspace = UINT64_MAX;
  bool force_general = false;
  std::vector<std::string> banned;
  bool explain = false;
  bool lists_configs = false;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> references;
  std::string report;
  double timeout_seconds = 0;

  // Building.
  std::string db;
  std::vector<std::string> templates;
  std::string work_dir;
  std::string only_target;
  bool skips_nvidia = false;
  int jobs = 0;
  std::string clang;
  std::string nvcc;
  std::string python;
  std::string launcher;

  // Tuning.
  std::string budget;
  int candidates = 0;
  bool exhaustive = false;
  bool retune = false;
  bool dry_run = false;
};

bool info_command(const Options& options);
bool list_command(const Options& options);
bool describe_command(const Options& options);
bool verify_command(const Options& options);
bool extract_command(const Options& options);
bool select_command(const Options& options);
bool run_command(const Options& options);
bool test_command(const Options& options);
bool bench_command(const Options& options);
bool devices_command(const Options& options);
bool plan_command(const Options& options);
bool pack_command(const Options& options);
bool build_command(const Options& options);
bool tune_command(const Options& options);

}  // namespace pyhip_aot::tools
