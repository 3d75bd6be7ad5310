#include "tools/manifest/arguments.h"
#include "tools/manifest/readers.h"

namespace pyhip_aot::tools {
namespace {

void read_form(const TomlRecord& record, const TomlValue& origin, KernelSpec& kernel) {
  const auto has = [&](std::string_view key) { return record.find(key) != nullptr; };
  if (has("source") == has("code") || has("template") == has("symbol") ||
      (has("code") && has("template"))) {
    origin.refuse(
        "a kernel has `source` and `template`, `source` and `symbol`, or `code` and `symbol`");
  }
  kernel.source = code_word(record.at(has("code") ? "code" : "source"), "_-./");
  if (has("template")) {
    kernel.form = KernelForm::kTemplate;
    kernel.template_name = code_word(record.at("template"), "_:");
  } else {
    const bool is_assembly = kernel.source.ends_with(".s");
    kernel.form = is_assembly ? KernelForm::kAssembly : KernelForm::kSource;
    if (has("code")) kernel.form = KernelForm::kReady;
    kernel.symbol = code_word(record.at("symbol"), "_.$");
  }
  kernel.needs_hip_headers = record.flag("hip_headers");
  if (kernel.needs_hip_headers && kernel.form != KernelForm::kSource) {
    origin.refuse("hip_headers is for a HIP source with a `symbol`");
  }
  if (kernel.form == KernelForm::kReady && has("constants")) {
    origin.refuse("ready code has no constants; give each code object a kernel of its own");
  }
  if (kernel.form != KernelForm::kTemplate && has("blocks_per_cu")) {
    origin.refuse("blocks_per_cu is for templates; this kernel sets its own launch bounds");
  }
}

}  // namespace

KernelSpec read_kernel(const TomlEntry& entry, const Manifest& op) {
  const TomlRecord record(
      entry.value, {"source", "code", "template", "symbol", "hip_headers", "constants", "needs",
                    "let", "threads", "shared_bytes", "blocks_per_cu", "requires", "arguments"});
  KernelSpec kernel = {};
  kernel.name = entry.name;
  kernel.op = op.name;
  kernel.flattened = entry.value;
  kernel.needs = needed_names(record);
  kernel.where = entry.value.where;
  read_form(record, entry.value, kernel);
  kernel.lets = named_expressions(record, "let");
  kernel.threads = expression(record.at("threads"));
  kernel.shared_bytes = optional_expression(record, "shared_bytes");
  kernel.blocks_per_cu = expression_or(record, "blocks_per_cu", "1");
  kernel.requirements = requirements(record, "requires");
  for (const TomlValue& name : record.array("constants")) kernel.constants.push_back(name.name());
  read_arguments(record.table("arguments"), entry.value, op, kernel);
  return kernel;
}

}  // namespace pyhip_aot::tools
