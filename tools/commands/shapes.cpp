#include "tools/commands/shapes.h"

#include <set>

namespace pyhip_aot::tools {
namespace {

constexpr const char* kDefaultTokens = "1,4,16,32,64,128,256,1024,4096";

// vLLM's file names have = in them too.
bool is_setting(const std::string& word) {
  const std::vector<std::string> pair = split(word, "=");
  return pair.size() == 2 && is_plain_name(pair[0]) && !fs::exists(word);
}

}  // namespace

void add_model_flags(Flags& flags, ShapeOptions& options) {
  flags.add("--tp", options.tp, "For a config.json: the tensor-parallel degree [1]");
  flags.add("--ep", options.ep, "For a config.json: the expert-parallel degree [1]");
  flags.add("--like", options.like, "For a config.json: read it as one of this model_type");
  flags.add("--for", options.caller,
            "For a config.json: the calls of servers, or of generate [both]");
  flags
      .add("--tokens", options.tokens,
           sprint("For a config.json: token counts [{}]", kDefaultTokens))
      .with_commas();
}

Hints hints_from(const ShapeOptions& options) {
  if (options.tp < 1 || options.ep < 1) throw UsageError("--tp and --ep are at least 1");
  Hints hints = {options.ops.size() == 1 ? options.ops[0] : "", {}, options.tp, options.ep, {}};
  hints.like = options.like;
  hints.caller = options.caller;
  if (!contains(std::array{"", "servers", "generate"}, hints.caller))
    throw UsageError(sprint("--for {} is neither servers nor generate", hints.caller));
  if (options.checks_named_ops_alone) hints.only_ops = options.ops;
  for (const std::string& word : options.words) {
    if (is_setting(word)) hints.fields[split(word, "=")[0]] = split(word, "=")[1];
  }
  for (const std::string& word :
       options.tokens.empty() ? split(kDefaultTokens, ",") : options.tokens) {
    const int64_t tokens = parse_integer(word).value_or(0);
    if (tokens < 1 || tokens > INT32_MAX)
      throw UsageError(sprint("--tokens {} is not a count", word));
    if (!contains(hints.tokens, tokens)) hints.tokens.push_back(tokens);
  }
  return hints;
}

std::vector<ShapeFile> read_shape_files(const ShapeOptions& options) {
  const Hints hints = hints_from(options);
  std::vector<ShapeFile> files;
  std::set<fs::path> seen;
  for (const std::string& word : options.words) {
    const fs::path path = fs::is_directory(word) ? fs::path(word) / "config.json" : fs::path(word);
    std::error_code ignored;  // a pipe has no canonical path
    if (!is_setting(word) && (seen.insert(fs::canonical(path, ignored)).second || ignored)) {
      files.push_back(read_shape_file(path, hints));
      for (const std::string& note : files.back().notes) print_note(note);
    }
  }
  if (files.empty()) throw UsageError("name at least one file");
  return files;
}

PackageDemand::PackageDemand(PackagePointer package, const ShapeOptions& options)
    : package_(std::move(package)),
      controls_(static_cast<const Options&>(options)),
      list_(read(options)) {}

DemandList PackageDemand::read(ShapeOptions options) {
  options.checks_named_ops_alone = true;
  DemandList::Targets targets;
  for (const format::SectionEntry* entry : package_->entries()) {
    if (!contains(targets.known, entry->target()->str()))
      targets.known.push_back(entry->target()->str());
  }
  targets.fallback = targets.known;
  for (const std::string& target : options.targets)
    targets.chosen.emplace_back(package_->target_for(target));
  const auto find_op = [this](const std::string& target, const std::string& op) {
    return contains(ops_for(*package_, target), op) ? &device(target, 0).op(op).type() : nullptr;
  };
  return {read_shape_files(options), hints_from(options), targets, find_op};
}

runtime::Device& PackageDemand::device(const std::string& target, int64_t cus) {
  Options controls = controls_;
  if (controls.cus == 0) controls.cus = static_cast<int>(cus);
  std::unique_ptr<runtime::Device>& device = devices_[{target, controls.cus}];
  if (!device) device = open_device(package_, "target:" + target, controls);
  return *device;
}

runtime::Op& PackageDemand::op_for(const Demand& demand) {
  runtime::Device& whole = device(demand.target, 0);
  return (demand.is_own_target || demand.cus <= whole.cus() ? device(demand.target, demand.cus)
                                                            : whole)
      .op(demand.op);
}

}  // namespace pyhip_aot::tools
