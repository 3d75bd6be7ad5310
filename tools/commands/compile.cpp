// `compile`: gives hipRTC and NVRTC a command line, so that Ninja runs them as it does clang.
#include <set>

#include "tools/build/rtc.h"
#include "tools/commands/commands.h"

namespace pyhip_aot::tools {
namespace {

struct CompileOptions : Options {
  std::string library;
  std::string source;
  std::vector<std::string> include_folders;
  std::string depfile;
};

// What a line such as `#include "a/b.h"` names; empty for any other line.
std::string included_name(std::string_view line) {
  line = trim(line);
  if (!line.starts_with('#') || !trim(line.substr(1)).starts_with("include")) return "";
  const size_t open = line.find_first_of("\"<");
  const size_t close = open == line.npos ? open : line.find_first_of("\">", open + 1);
  return close == line.npos ? "" : std::string(line.substr(open + 1, close - open - 1));
}

// Neither compiler lists what it read. This ignores #if, so it may list more.
void find_includes(const fs::path& file, const CompileOptions& options, std::set<fs::path>& found) {
  if (!found.insert(file).second) return;
  std::vector<fs::path> folders = {file.parent_path()};
  folders.insert(folders.end(), options.include_folders.begin(), options.include_folders.end());
  for (const std::string& line : split(read_file(file), "\n")) {
    const std::string name = included_name(line);
    if (name.empty()) continue;
    for (const fs::path& folder : folders) {
      const fs::path header = (folder / name).lexically_normal();
      if (!fs::is_regular_file(header)) continue;
      find_includes(header, options, found);
      break;
    }
  }
}

std::string dependency_rule(const CompileOptions& options) {
  std::set<fs::path> files;
  find_includes(options.source, options, files);
  std::string rule = options.output + ":";
  for (const fs::path& file : files) rule += " " + join(split(file.string(), " "), "\\ ");
  return rule + "\n";
}

bool compile_command(const CompileOptions& options) {
  std::vector<std::string> flags = options.words;
  for (const std::string& folder : options.include_folders) flags.push_back("-I" + folder);
  const RtcResult result = compile_with_rtc(options.library, options.source, flags);
  if (!trim(result.log).empty()) print_note(trim(result.log));
  if (result.code.empty()) refuse("{} did not compile; the log is above", options.source);
  if (!options.depfile.empty()) write_file(options.depfile, dependency_rule(options));
  write_file(options.output, result.code);
  return true;
}

}  // namespace

void add_compile_command(CommandLine& line) {
  auto compile = line.add("compile", compile_command,
                          "Compile one source with hipRTC or NVRTC, as build --compiler rtc does");
  compile.add("SOURCE", compile.own.source, "A HIP or CUDA source").required();
  compile.add("FLAGS", compile.own.words, "The compiler's options, after --");
  compile.add("--library", compile.own.library, "libhiprtc or libnvrtc").required();
  compile.add("-I", compile.own.include_folders, "A folder of headers");
  compile.add("--depfile", compile.own.depfile, "Where to list the headers, for Ninja or Make");
  compile.output("The code object to write");
}

}  // namespace pyhip_aot::tools
