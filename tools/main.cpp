// `pyhip-aot`.
#include "tools/commands/commands.h"

int main(int argc, char** argv) {
  using namespace pyhip_aot::tools;
  CommandLine line("pyhip-aot",
                   "Builds GPU kernels ahead of time, and inspects, tests and tunes them.");
  add_inspect_commands(line);
  add_isa_command(line);
  add_select_command(line);
  add_subset_command(line);
  add_merge_command(line);
  add_diff_command(line);

  add_devices_command(line);
  add_run_command(line);
  add_test_command(line);
  add_bench_command(line);
  add_report_command(line);

  add_build_commands(line);
  add_compile_command(line);
  add_show_command(line);
  add_adopt_command(line);
  add_layout_command(line);

  line.add_group("db", "Work on the tuning tables: import, query, check, fill");
  add_db_import_command(line);
  add_db_query_command(line);
  add_db_check_command(line);
  add_db_fill_command(line);
  add_tune_command(line);
  add_coverage_command(line);
  return line.run(argc, argv);
}
