// Each of these adds the commands of one source file.
#pragma once

#include "tools/commands/command_line.h"

namespace pyhip_aot::tools {

void add_inspect_commands(CommandLine& line);
void add_isa_command(CommandLine& line);
void add_select_command(CommandLine& line);
void add_subset_command(CommandLine& line);
void add_merge_command(CommandLine& line);
void add_diff_command(CommandLine& line);

void add_devices_command(CommandLine& line);
void add_run_command(CommandLine& line);
void add_test_command(CommandLine& line);
void add_bench_command(CommandLine& line);
void add_report_command(CommandLine& line);

void add_build_commands(CommandLine& line);
void add_compile_command(CommandLine& line);
void add_show_command(CommandLine& line);
void add_adopt_command(CommandLine& line);
void add_layout_command(CommandLine& line);

void add_db_import_command(CommandLine& line);
void add_db_query_command(CommandLine& line);
void add_db_check_command(CommandLine& line);
void add_db_fill_command(CommandLine& line);
void add_tune_command(CommandLine& line);
void add_coverage_command(CommandLine& line);

}  // namespace pyhip_aot::tools
