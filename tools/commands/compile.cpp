// `compile`: gives hipRTC and NVRTC a command line, so that Ninja runs them as it does clang.
#include <set>

#include "tools/build/rtc.h"
#include "tools/commands/commands.h"
#include "tools/pack/sources.h"

namespace pyhip_aot::tools {
namespace {

struct CompileOptions : Options {
  std::string library;
  std::string source;
  std::vector<std::string> include_folders;
  std::string depfile;
};

std::string dependency_rule(const CompileOptions& options) {
  const std::set<fs::path> files = scan_includes(
      options.source, {options.include_folders.begin(), options.include_folders.end()});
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
  compile.output("The code object to write", {});
}

}  // namespace pyhip_aot::tools
