// The command line of `pyhip-aot`. Exit status: 0 success, 1 a failed check or bad data, 2 bad usage.
#include <CLI/CLI.hpp>
#include <csignal>

#include "tools/commands/commands.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using Handler = bool (*)(const Options&);

// Adds flags to one command. Each function is one flag, or a group that several commands share.
class Flags {
 public:
  Flags(CLI::App& app, Options& options) : app_(app), options_(options) {}

  Flags& text(const std::string& name, std::string Options::* field, const std::string& help) {
    last_ = app_.add_option(name, options_.*field, help);
    return *this;
  }

  // A positional takes many words; a flag is repeated, or takes a list with commas.
  Flags& list(const std::string& name, std::vector<std::string> Options::* field, const std::string& help) {
    last_ = app_.add_option(name, options_.*field, help);
    if (name.starts_with('-')) last_->allow_extra_args(false);
    return *this;
  }

  template <class Number>
  Flags& number(const std::string& name, Number Options::* field, const std::string& help) {
    last_ = app_.add_option(name, options_.*field, help)->check(CLI::NonNegativeNumber.description(""));
    return *this;
  }

  Flags& flag(const std::string& name, bool Options::* field, const std::string& help) {
    last_ = app_.add_flag(name, options_.*field, help);
    return *this;
  }

  Flags& required() {
    last_->required();
    return *this;
  }

  Flags& with_commas() {
    last_->delimiter(',');
    return *this;
  }

  // Lets one flag take the words that follow it, as in --target gfx942 gfx950.
  Flags& with_many_words() {
    last_->allow_extra_args(true);
    return *this;
  }

  Flags& format(bool has_csv = false) {
    std::vector<std::string> names = {"table", "json"};
    if (has_csv) names.emplace_back("csv");
    const auto set = [&format = options_.format](const std::string& name) {
      if (name == "json") format = Format::kJson;
      if (name == "csv") format = Format::kCsv;
    };
    app_.add_option_function<std::string>("--format", set, "How to print the report")->check(CLI::IsMember(names));
    return *this;
  }

  Flags& package() { return text("PKG", &Options::package, "A .pkg file").required(); }
  Flags& problem() { return list("PROBLEM", &Options::words, "OP key=value..."); }
  Flags& ops() { return list("--op", &Options::ops, "Only this op").with_commas(); }
  Flags& targets() { return list("--target", &Options::targets, "A target, such as gfx942").with_commas(); }
  Flags& cus() { return number("--cus", &Options::cus, "Use at most this many compute units"); }
  Flags& config() { return text("--config", &Options::config, "This configuration, and not the selected one"); }
  Flags& output(const std::string& help) { return text("-o,--output", &Options::output, help).required(); }

  Flags& device() {
    return text("--device", &Options::device, "hip:N, cuda:N or sim:gfx950 [the first GPU, else the simulator]");
  }

  Flags& controls() {
    return cus()
        .number("--max-workspace", &Options::max_workspace, "Pass over kernels that need more bytes")
        .flag("--force-general", &Options::force_general, "Ignore the tables")
        .list("--ban", &Options::banned, "Never select this kernel or configuration")
        .with_commas();
  }

  Flags& lab() {
    return device()
        .list("--references", &Options::references, "A reference plugin, or a folder of them")
        .number("--timeout", &Options::timeout_seconds, "Seconds before a kernel counts as hung [20 on a GPU]");
  }

  Flags& sources() {
    return text("--db", &Options::db, "The tuning tables [./tuning_db, else the stock ones]")
        .list("--templates", &Options::templates, "A folder of ops, searched before the stock one");
  }

  Flags& toolchain() {
    return text("--work-dir", &Options::work_dir, "Where sources and code objects are kept")
        .number("-j,--jobs", &Options::jobs, "Compilers to run at once [as many as this process may use]")
        .text("--clang", &Options::clang, "The compiler for AMD targets and the simulator")
        .text("--nvcc", &Options::nvcc, "The compiler for NVIDIA targets, or none")
        .text("--python", &Options::python, "A Python with Jinja2")
        .text("--launcher", &Options::launcher, "A program to run each compiler through, such as ccache");
  }

 private:
  CLI::App& app_;
  Options& options_;
  CLI::Option* last_ = nullptr;
};

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string("pyhip-aot ") + pyhip_aot_version());
    app_.require_subcommand(0, 1);
    add_package_commands();
    add_device_commands();
    add_build_commands();
    add_tuning_commands();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 2;
    }
    if (handler_ == nullptr) throw UsageError(app_.help());
    return handler_(options_) ? 0 : 1;
  }

 private:
  Flags add(CLI::App& parent, const std::string& name, Handler handler, const std::string& help) {
    CLI::App* command = parent.add_subcommand(name, help);
    command->callback([this, handler] { handler_ = handler; });
    return {*command, options_};
  }

  void add_package_commands() {
    add(app_, "info", info_command, "Say what a package holds").package().format();
    add(app_, "list", list_command, "List kernels, with registers, LDS, spills and size")
        .package().ops().targets()
        .flag("--configs", &Options::lists_configs, "List configurations instead")
        .format(/*has_csv=*/true);
    add(app_, "describe", describe_command, "Show an op's fields and tensors")
        .package().list("OP", &Options::ops, "An op").required().targets().format();
    add(app_, "select", select_command, "Show which kernel a problem would get")
        .package().problem().required().targets().required().controls()
        .flag("--explain", &Options::explain, "Show the rows considered, and why each lost")
        .format();
    add(app_, "verify", verify_command, "Check every byte of a package").package().format();
    add(app_, "extract", extract_command, "Write out the code objects")
        .package().targets().ops().output("The folder to write them under");
  }

  void add_device_commands() {
    add(app_, "devices", devices_command, "List the GPUs and simulators at hand").format();
    add(app_, "run", run_command, "Run an op on .npy files")
        .package().problem().required().device().config().controls()
        .list("--in", &Options::inputs, "NAME=FILE.npy").with_many_words()
        .list("--out", &Options::outputs, "NAME=FILE.npy").with_many_words()
        .format();
    add(app_, "test", test_command, "Check kernels against their CPU references")
        .package().problem().ops().config().controls().lab()
        .text("--report", &Options::report, "Also write the whole result here, as JSON")
        .format();
    add(app_, "bench", bench_command, "Time a problem, or every row, with cold caches")
        .package().problem().ops().config().controls().lab().format();
  }

  void add_build_commands() {
    add(app_, "build", build_command, "Build a package from tables and templates")
        .targets().required().with_many_words().ops().with_many_words().sources().toolchain()
        .text("--only", &Options::only_target, "Rebuild this target alone, and keep the others as they are")
        .flag("--skip-nvidia-without-nvcc", &Options::skips_nvidia, "Leave out targets that need a missing nvcc")
        .output("The package to write; its work folder is this with .build added");
    add(app_, "plan", plan_command, "Check the tables and write sources and Ninja files, but compile nothing")
        .targets().required().with_many_words().ops().with_many_words().sources().toolchain()
        .output("The work folder");
    add(app_, "pack", pack_command, "Check compiled kernels against their plan, and pack them")
        .text("PLAN", &Options::package, "A plan.json").required()
        .output("The package to write");
  }

  void add_tuning_commands() {
    add(app_, "tune", tune_command, "Measure the best kernel for a problem, or for every row that needs it")
        .problem().ops().lab().sources().toolchain()
        .text("--budget", &Options::budget, "Stop after this long, such as 90s, 10m or 2h")
        .number("--candidates", &Options::candidates, "How many of the model's favourites to try [64]")
        .flag("--exhaustive", &Options::exhaustive, "Try the whole search space")
        .flag("--retune", &Options::retune, "Measure rows again even if they are up to date")
        .flag("--dry-run", &Options::dry_run, "List the candidates and stop; needs no GPU if --target is given")
        .targets().cus().format();
  }

  CLI::App app_{"Builds GPU kernels ahead of time, and inspects, tests and tunes them.", "pyhip-aot"};
  Options options_;
  Handler handler_ = nullptr;
};

}  // namespace
}  // namespace pyhip_aot::tools

int main(int argc, char** argv) {
  using pyhip_aot::tools::print_note;
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past a quota fails and is cleaned up
  try {
    return pyhip_aot::tools::CommandLine().run(argc, argv);
  } catch (const pyhip_aot::tools::UsageError& error) {
    print_note(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    print_note("out of memory");
  } catch (const std::exception& error) {
    print_note(error.what());
  }
  return 1;
}
