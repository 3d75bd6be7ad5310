#include "tools/commands/command_line.h"

#include <CLI/CLI.hpp>
#include <csignal>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

template <class Number>
CLI::Option* add_number(CLI::App& app, const std::string& name, Number& number,
                        const std::string& help) {
  const auto check_sign = [](const std::string& text) {
    return text.starts_with('-') ? "it cannot be negative" : "";
  };
  return app.add_option(name, number, help)->check(check_sign);
}

}  // namespace

Flags& Flags::add(const std::string& name, std::string& value, const std::string& help) {
  last_ = app_.add_option(name, value, help);
  return *this;
}

Flags& Flags::add(const std::string& name, std::vector<std::string>& values,
                  const std::string& help) {
  last_ = app_.add_option(name, values, help);
  if (name.starts_with('-')) last_->allow_extra_args(false);
  return *this;
}

Flags& Flags::add(const std::string& name, int& number, const std::string& help) {
  last_ = add_number(app_, name, number, help);
  return *this;
}

Flags& Flags::add(const std::string& name, uint64_t& number, const std::string& help) {
  last_ = add_number(app_, name, number, help);
  return *this;
}

Flags& Flags::add(const std::string& name, double& number, const std::string& help) {
  last_ = add_number(app_, name, number, help);
  return *this;
}

Flags& Flags::add(const std::string& name, bool& is_set, const std::string& help) {
  last_ = app_.add_flag(name, is_set, help);
  return *this;
}

Flags& Flags::required() {
  last_->required();
  return *this;
}

Flags& Flags::with_commas() {
  last_->delimiter(',');
  return *this;
}

Flags& Flags::with_many_words() {
  last_->allow_extra_args(true);
  return *this;
}

Flags& Flags::writes(const FileKind& kind) {
  checks_.emplace_back([&app = app_, &options = options_, output = last_, kind] {
    if (output->empty()) return;
    const std::vector<CLI::Option*>& order = app.parse_order();
    options.output_comes_first = std::none_of(order.begin(), std::ranges::find(order, output),
                                              std::mem_fn(&CLI::Option::get_positional));
    std::vector<std::string> other_words;
    for (const CLI::Option* other : app.get_options()) {
      if (other != output) std::ranges::copy(other->results(), std::back_inserter(other_words));
    }
    for (const std::string& word : output->results()) check_output(word, kind, other_words);
  });
  return *this;
}

Flags& Flags::package() { return add("PKG", options_.package, "A .pkg file").required(); }
Flags& Flags::problem() { return add("PROBLEM", options_.words, "OP key=value..."); }
Flags& Flags::ops() { return add("--op", options_.ops, "An op, such as gemm").with_commas(); }
Flags& Flags::targets() {
  return add("--target", options_.targets, "A target, such as gfx942").with_commas();
}
Flags& Flags::output(const std::string& help, const FileKind& kind) {
  return add("-o,--output", options_.output, help).required().writes(kind);
}
Flags& Flags::config() {
  return add("--config", options_.config, "This configuration, and not the selected one");
}
Flags& Flags::cus() { return add("--cus", options_.cus, "The number of compute units to use"); }

Flags& Flags::format(bool has_csv) {
  std::vector<std::string> names = {"table", "json"};
  if (has_csv) names.emplace_back("csv");
  const auto set = [&format = options_.format](const std::string& name) {
    if (name == "json") format = Format::kJson;
    if (name == "csv") format = Format::kCsv;
  };
  app_.add_option_function<std::string>("--format", set, "How to print the report")
      ->check(CLI::IsMember(names));
  return *this;
}

Flags& Flags::device() {
  return add("--device", options_.device,
             "hip:N, cuda:N or sim:gfx950 [the first GPU, else the simulator]");
}

Flags& Flags::controls() {
  cus().add("--max-workspace", options_.max_workspace, "Pass over kernels that need more bytes");
  add("--force-general", options_.force_general, "Ignore the tables");
  return add("--ban", options_.banned, "Never select this kernel or configuration").with_commas();
}

Flags& Flags::lab() {
  device().add("--references", options_.references, "A reference plugin, or a folder of them");
  return add("--timeout", options_.timeout_seconds,
             "Seconds before a kernel counts as hung [20 on a GPU]");
}

Flags& Flags::sources() {
  add("--db", options_.db, "The tuning tables [./tuning_db, else the stock ones]");
  return add("--templates", options_.templates, "A folder of ops, searched before the stock one");
}

Flags& Flags::toolchain() {
  add("--work-dir", options_.work_dir, "Where sources and code objects are kept");
  add("-j,--jobs", options_.jobs, "Compilers to run at once [as many as this process may use]");
  add("--clang", options_.clang, "The compiler for AMD targets and the simulator");
  add("--nvcc", options_.nvcc, "The compiler for NVIDIA targets, or none");
  add("--hipcc", options_.hipcc, "hipcc or amdclang++, for kernels with hip_headers");
  add("--compiler", options_.compiler, "offline (clang and nvcc), or rtc (hipRTC and NVRTC)");
  add("--python", options_.python, "A Python with Jinja2");
  return add("--launcher", options_.launcher,
             "A program to run each compiler through, such as ccache");
}

CommandLine::CommandLine(const std::string& program, const std::string& summary)
    : app_(std::make_unique<CLI::App>(summary, program)) {
  app_->set_version_flag("--version", sprint("{} {}", program, pyhip_aot_version()));
  app_->require_subcommand(0, 1);
}

CommandLine::~CommandLine() = default;

void CommandLine::add_group(const std::string& name, const std::string& help) {
  app_->add_subcommand(name, help);
}

CLI::App& CommandLine::declare(const std::string& name, const std::string& help,
                               std::function<bool()> handler) {
  if (name.empty()) {
    chosen_ = std::move(handler);
    return *app_;
  }
  const std::vector<std::string> words = split(name, " ");
  CLI::App* parent = words.size() > 1 ? app_->get_subcommand(words[0]) : app_.get();
  CLI::App* command = parent->add_subcommand(words.back(), help);
  command->callback([this, run_it = std::move(handler)] { chosen_ = run_it; });
  return *command;
}

int CommandLine::run(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past a quota fails and is cleaned up
  std::signal(SIGCHLD, SIG_DFL);  // a parent that ignores it would leave no child to wait for
  try {
    app_->parse(argc, argv);
    if (!chosen_) throw UsageError(app_->help());
    for (const auto& check : checks_) check();
    return chosen_() ? 0 : 1;
  } catch (const CLI::ParseError& error) {
    return app_->exit(error) == 0 ? 0 : 2;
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

}  // namespace pyhip_aot::tools
