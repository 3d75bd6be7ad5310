// `build`, and its first and last steps by themselves: `plan` and `pack`.
#include "tools/build/package_build.h"
#include "tools/build/shard.h"
#include "tools/commands/shapes.h"
#include "tools/pack/pack.h"

namespace pyhip_aot::tools {
namespace {

struct BuildOptions : ShapeOptions {
  BuildRequest request;
};

BuildRequest request_of(const BuildOptions& options, const Catalog& catalog) {
  BuildRequest request = options.request;
  request.db = tuning_db(options);
  request.bans = read_bans(request.db, catalog);
  request.targets = options.targets;
  request.ops = options.ops;
  return request;
}

bool plan_command(const BuildOptions& options) {
  Catalog catalog = open_catalog(options);
  Builder builder(catalog, build_settings(options, options.output));
  for (const Target& target : plan_build(request_of(options, catalog), catalog, builder))
    print_line(shown(builder.folder_of(target) / kPlanFile));
  return true;
}

bool pack_command(const BuildOptions& options) {
  write_file(options.output, pack_target(options.package, options.output));
  return true;
}

// --target takes many words, and so the model or a setting that follows it.
BuildOptions with_words_sorted_out(BuildOptions options) {
  std::erase_if(options.targets, [&](const std::string& word) {
    const bool is_no_target = word.find_first_of("=/.") != std::string::npos ||
                              fs::exists(fs::path(word) / "config.json");
    if (is_no_target) options.words.push_back(word);
    return is_no_target;
  });
  return options;
}

// The package holds the model's rows, and for other sizes one more kernel of each kind.
void request_model(const BuildOptions& options, Catalog& catalog, const fs::path& work_dir,
                   BuildRequest& request) {
  const fs::path tuned = std::exchange(request.db, work_dir / "imported.tables");
  fs::remove_all(request.db);
  print_line(import_shapes(options, catalog, request.db, false, tuned).render(Format::kTable));
  request.only_tabled_ops = request.is_for_one_model = true;
}

bool build_command(const BuildOptions& given) {
  const BuildOptions options = with_words_sorted_out(given);
  Catalog catalog = open_catalog(options);
  BuildRequest request = request_of(options, catalog);
  if (!request.only_target.empty() && !contains(request.targets, request.only_target))
    throw UsageError(sprint("--only {} is not among the targets", request.only_target));
  parse_shard(request.shard);
  if (fs::is_directory(options.output))
    throw UsageError(sprint("-o {} is a folder; name a .pkg file", options.output));
  const BuildSettings settings = build_settings(options, options.output + ".build");
  Builder builder(catalog, settings);
  if (!options.words.empty()) request_model(options, catalog, settings.work_dir, request);
  print_line(build_package(request, catalog, builder, options.output));
  return true;
}

}  // namespace

void add_build_commands(CommandLine& line) {
  auto build = line.add("build", build_command, "Build a package for a model, or from tables");
  build.add("MODEL", build.own.words, "A model's folder, or files as for db import").cus();
  add_model_flags(build, build.own);
  build.targets().required().with_many_words().ops().with_many_words().sources().toolchain();
  build.add("--max-kernels", build.own.request.max_kernels,
            "For each op and target, at most this many");
  build.add("--tabled-ops", build.own.request.only_tabled_ops,
            "Leave out the ops that have no table");
  build.add("--shard", build.own.request.shard, "I/N: build the Ith of N parts, which merge joins");
  build.add("--only", build.own.request.only_target,
            "Rebuild this target alone, and keep the rest of the package");
  build.add("--skip-nvidia-without-nvcc", build.own.request.skips_nvidia,
            "Leave them out, and do not fail");
  build.output("The package to write; its work folder is this with .build added");

  auto plan = line.add("plan", plan_command, "Check the tables and write sources; compile nothing");
  plan.targets().required().with_many_words().ops().with_many_words().sources().toolchain();
  plan.add("--max-kernels", plan.own.request.max_kernels, "As for build")
      .output("The work folder", {});

  auto pack =
      line.add("pack", pack_command, "Check compiled kernels against a plan, and pack them");
  pack.add("PLAN", pack.own.package, "A plan.json").required().output("The package to write");
}

}  // namespace pyhip_aot::tools
