// Declares commands and their flags. Only this header's source includes the slow-to-compile parser.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/commands/outputs.h"
#include "tools/support/report.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace pyhip_aot::tools {

// What the flags that several commands share have said. A command's own flags go in a struct
// derived from this.
struct Options {
  Format format = Format::kTable;
  std::string package;
  std::string output;
  bool output_comes_first = false;  // before any positional
  std::vector<std::string> words;   // OP key=value..., filters or files
  std::vector<std::string> ops;
  std::vector<std::string> targets;

  std::string device;
  std::string config;
  int cus = 0;
  uint64_t max_workspace = UINT64_MAX;
  bool force_general = false;
  std::vector<std::string> banned;
  std::vector<std::string> references;
  double timeout_seconds = 0;

  std::string db;
  std::vector<std::string> templates;
  std::string work_dir;
  int jobs = 0;
  std::string clang;
  std::string nvcc;
  std::string python;
  std::string launcher;
  std::string hipcc;
  std::string compiler;
};

// Adds flags to one command. A name with no dashes is a positional.
class Flags {
 public:
  using Checks = std::vector<std::function<void()>>;  // to run once the line is parsed

  Flags(CLI::App& app, Options& options, Checks& checks)
      : app_(app), options_(options), checks_(checks) {}

  Flags& add(const std::string& name, std::string& value, const std::string& help);
  Flags& add(const std::string& name, std::vector<std::string>& values, const std::string& help);
  Flags& add(const std::string& name, int& number, const std::string& help);
  Flags& add(const std::string& name, uint64_t& number, const std::string& help);
  Flags& add(const std::string& name, double& number, const std::string& help);
  Flags& add(const std::string& name, bool& is_set, const std::string& help);

  // These change the flag added last. A list's flag can always be repeated.
  Flags& required();
  Flags& with_commas();      // --op a,b
  Flags& with_many_words();  // --op a b
  Flags& writes(const FileKind& kind);

  Flags& package();
  Flags& problem();
  Flags& ops();
  Flags& targets();
  Flags& output(const std::string& help, const FileKind& kind = kPackageFile);
  Flags& format(bool has_csv = false);
  Flags& device();
  Flags& config();
  Flags& cus();
  Flags& controls();   // cus, and the runtime's other controls
  Flags& lab();        // device, references and timeout
  Flags& sources();    // tables and templates
  Flags& toolchain();  // work folder, jobs and compilers

 private:
  CLI::App& app_;
  Options& options_;
  Checks& checks_;
  CLI::Option* last_ = nullptr;
};

class CommandLine {
 public:
  CommandLine(const std::string& program, const std::string& summary);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  template <class Own>
  struct Command : Flags {
    Own& own;
  };

  // `name` may lead with a group, as "db query" does, and is empty for a program's only command.
  // The handler says whether its checks passed.
  template <class Own>
  Command<Own> add(const std::string& name, bool (*handler)(const Own&), const std::string& help) {
    const auto own = std::make_shared<Own>();
    return {Flags(declare(name, help, [own, handler] { return handler(*own); }), *own, checks_),
            *own};
  }

  void add_group(const std::string& name, const std::string& help);

  // The exit status: 0 success, 1 a failed check or bad data, 2 bad usage.
  int run(int argc, char** argv);

 private:
  CLI::App& declare(const std::string& name, const std::string& help,
                    std::function<bool()> handler);

  std::unique_ptr<CLI::App> app_;
  Flags::Checks checks_;
  std::function<bool()> chosen_;
};

}  // namespace pyhip_aot::tools
