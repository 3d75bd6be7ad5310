// `pyhip-aot`. Exit status: 0 success, 1 a failed check or bad data, 2 bad usage.
#include <csignal>

#include "tools/commands/commands.h"
#include "tools/support/text.h"

int main(int argc, char** argv) {
  using namespace pyhip_aot::tools;
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past a quota fails and is cleaned up
  std::signal(SIGCHLD, SIG_DFL);  // a parent that ignores it would leave no child to wait for
  try {
    CommandLine line;
    add_inspect_commands(line);
    add_select_command(line);
    add_subset_command(line);
    add_merge_command(line);
    add_diff_command(line);

    add_devices_command(line);
    add_run_command(line);
    add_test_command(line);
    add_bench_command(line);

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
  } catch (const UsageError& error) {
    print_note(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    print_note("out of memory");
  } catch (const std::exception& error) {
    print_note(error.what());
  }
  return 1;
}
