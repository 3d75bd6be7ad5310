// `run`: one launch, from .npy files to .npy files.
#include <ranges>

#include "tools/check/arrays.h"
#include "tools/check/trial.h"
#include "tools/commands/common.h"

namespace pyhip_aot::tools {
namespace {

struct RunOptions : Options {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

using runtime::Problem;
using runtime::ProblemType;

using Files = std::map<size_t, std::string>;  // by the tensor's position

Files parse_files(const ProblemType& type, const std::vector<std::string>& pairs, bool are_inputs) {
  Files files;
  for (const std::string& pair : pairs) {
    const std::string name = pair.substr(0, pair.find('='));
    if (name.size() + 1 >= pair.size())
      throw UsageError(sprint("expected NAME=FILE.npy, not {}", pair));
    const int position = type.find_tensor(name);
    if (position < 0 || type.signature().tensors()->Get(position)->access() ==
                            (are_inputs ? format::Access::Out : format::Access::In)) {
      throw UsageError(sprint("{} has no {} {}; `pyhip-aot describe` lists its tensors", type.op(),
                              are_inputs ? "input" : "output", name));
    }
    if (!are_inputs && contains(std::views::values(files), pair.substr(name.size() + 1)))
      throw UsageError(sprint("two outputs go to {}", pair.substr(name.size() + 1)));
    if (!files.emplace(position, pair.substr(name.size() + 1)).second)
      throw UsageError(name + " is given twice");
  }
  return files;
}

bool run_command(const RunOptions& options) {
  const PackagePointer package = runtime::Package::open(options.package);
  const DeviceDescription description = choose_device(options.device, *package);
  const auto device = open_device(package, description.name, options);
  runtime::Op& op = device->op(chosen_ops(options, {}).at(0));
  const ProblemType& type = op.type();
  Problem problem = parse_problem(type, options.words);
  const Files inputs = parse_files(type, options.inputs, /*are_inputs=*/true);
  const Files outputs = parse_files(type, options.outputs, /*are_inputs=*/false);

  GivenArrays arrays;
  for (const auto& [position, file] : inputs) {
    const std::string contents = read_file(file);
    arrays[position] = {at_place(file, [&] { return parse_npy(contents); }), file};
  }
  infer_problem(type, arrays, problem);
  const runtime::ResolvedProblem resolved(type, problem.values);
  std::vector<HostTensor> tensors = describe_tensors(resolved);
  for (size_t i = 0; i < tensors.size(); ++i) {
    HostTensor& tensor = tensors[i];
    if ((inputs.contains(i) || outputs.contains(i)) &&
        !runtime::holds(resolved[type.signature().tensors()->Get(i)->present()])) {
      throw UsageError(sprint("{} {} has no tensor {}; change its options, or leave {} out",
                              type.op(), type.to_text(resolved.fields(), type.key_count()),
                              tensor.name, tensor.name));
    }
    if (inputs.contains(i)) {
      take_input(tensor, arrays[i]);
    } else if (tensor.is_optional && !outputs.contains(i)) {
      tensor.elements = 0;
    } else if (tensor.access != format::Access::Out && tensor.elements > 0) {
      throw UsageError(sprint("{} needs its input {}; add --in {}=FILE.npy", type.op(), tensor.name,
                              tensor.name));
    }
  }

  const pyhip_aot_selection selection = select_on(op, problem, options.config);
  const std::unique_ptr<Workbench> bench = Workbench::open(description.name);
  DeviceProblem on_device(*bench, resolved, tensors);
  on_device.run(selection);
  if (const std::string stray = on_device.find_stray_write(); !stray.empty()) {
    refuse("{} wrote outside {}; ban it, and report this", selection.config, stray);
  }
  for (const auto& [position, file] : outputs) {
    NpyArray array = {npy_type_for(tensors[position].dtype),
                      shape_to_save(type, position, problem, tensors[position].shape), ""};
    on_device.download(position, array.data);
    write_file(file, to_npy(array));
  }

  Report report;
  report.add("device", description.name)
      .add("problem", type.to_text(resolved.fields(), type.key_count()));
  report.add("kernel", selection.kernel)
      .add("config", selection.config)
      .add("match", name_of(selection.match));
  for (const runtime::Counter& counter : device->driver().take_counters())
    report.add(counter.name, counter.value);
  print_line(report.render(options.format));
  return true;
}

}  // namespace

void add_run_command(CommandLine& line) {
  auto run = line.add("run", run_command, "Run an op on .npy files");
  run.package().problem().required().device().config().controls().format();
  run.add("--in", run.own.inputs, "NAME=FILE.npy").with_many_words();
  run.add("--out", run.own.outputs, "NAME=FILE.npy").with_many_words().writes(kNpyFile);
}

}  // namespace pyhip_aot::tools
