// `run`: one launch, from .npy files to .npy files.
#include <map>
#include <numeric>

#include "tools/check/npy.h"
#include "tools/check/trial.h"
#include "tools/commands/common.h"

namespace pyhip_aot::tools {
namespace {

struct RunOptions : Options {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

using runtime::kUndefined;
using runtime::Problem;
using runtime::ProblemType;

using Files = std::map<size_t, std::string>;  // by the tensor's position
using Arrays = std::map<size_t, NpyArray>;

const format::Tensor& tensor_at(const ProblemType& type, size_t position) {
  return *type.signature().tensors()->Get(position);
}

Files parse_files(const ProblemType& type, const std::vector<std::string>& pairs, bool are_inputs) {
  Files files;
  for (const std::string& pair : pairs) {
    const std::string name = pair.substr(0, pair.find('='));
    if (name.size() + 1 >= pair.size())
      throw UsageError(sprint("expected NAME=FILE.npy, not {}", pair));
    const int position = type.find_tensor(name);
    if (position < 0 || tensor_at(type, position).access() ==
                            (are_inputs ? format::Access::Out : format::Access::In)) {
      throw UsageError(sprint("{} has no {} {}; `pyhip-aot describe` lists its tensors", type.op(),
                              are_inputs ? "input" : "output", name));
    }
    if (!files.emplace(position, pair.substr(name.size() + 1)).second)
      throw UsageError(name + " is given twice");
  }
  return files;
}

// An axis or a dtype that is written as a bare field tells that field's value.
void infer_fields(const ProblemType& type, const format::Tensor& tensor, const NpyArray& array,
                  Problem& problem) {
  const auto& axes = *tensor.shape_text();
  for (size_t i = 1; i <= std::min<size_t>(axes.size(), array.shape.size()); ++i) {
    const int field = type.find_field(runtime::view(axes.Get(axes.size() - i)));
    if (field >= 0 && problem.values[field] == kUndefined)
      problem.values[field] = array.shape[array.shape.size() - i];
  }
  for (uint32_t i = type.dim_count(); i < type.alignment_field(); ++i) {
    const format::Field& field = type.field(i);
    if (problem.values[i] != kUndefined) continue;
    // An option such as bias that says no more than whether the tensor is there.
    if (field.resolved() == tensor.present()) problem.values[i] = 1;
    // A tensor that a batch shares unless told, given for each member.
    if (field.resolved() == tensor.strides()->Get(0) &&
        runtime::view(field.default_text()) == "0" && array.shape.size() == axes.size()) {
      problem.values[i] =
          std::reduce(array.shape.begin() + 1, array.shape.end(), int64_t{1}, std::multiplies());
    }
  }
  const int option = type.find_field(runtime::view(tensor.dtype_text()));
  if (option < 0 || problem.values[option] != kUndefined) return;
  for (const int64_t choice : *type.field(option).choices()) {
    if (npy_type_for(runtime::spell(choice, type.signature())) != array.type) continue;
    problem.values[option] = choice;
    return;
  }
}

// Another axis may tell a dimension that it names, such as the batch of `batch + 1`.
void infer_dims_in_expressions(const ProblemType& type, const format::Tensor& tensor,
                               const NpyArray& array, Problem& problem) {
  const auto& axes = *tensor.shape_text();
  for (size_t i = 1; i <= std::min<size_t>(axes.size(), array.shape.size()); ++i) {
    const size_t axis = axes.size() - i;
    const int64_t size = array.shape[array.shape.size() - i];
    const auto gives_size = [&](const Problem& guess) {
      const runtime::ResolvedProblem resolved(type, guess.values);
      return resolved.region(tensor, nullptr).shape[axis] == size;
    };
    // From the last, since an earlier one could give the size through a later one's default.
    for (uint32_t dim = type.dim_count(); dim-- > 0 && !gives_size(problem);) {
      const size_t place = runtime::view(axes.Get(axis)).find(type.field(dim).name()->c_str());
      if (problem.values[dim] != kUndefined || place == std::string_view::npos) continue;
      Problem guess = problem;
      for (const int64_t value : {size - 1, size, 2 * size}) {
        guess.values[dim] = value;
        if (gives_size(guess)) problem = guess;
      }
    }
  }
}

// Whether `coarse` is `fine` with some neighbouring axes joined.
bool joins_axes(const std::vector<int64_t>& coarse, const std::vector<int64_t>& fine) {
  auto next = fine.begin();
  for (const int64_t extent : coarse) {
    int64_t joined = 1;
    while (next != fine.end() && (joined != extent || *next == 1)) {
      if (__builtin_mul_overflow(joined, *next++, &joined)) return false;
    }
    if (joined != extent) return false;
  }
  return next == fine.end();
}

std::string shape_text(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t extent : shape) runtime::append_listed(text, std::to_string(extent));
  return sprint("[{}]", text);
}

void take_input(HostTensor& tensor, NpyArray& array, const std::string& file) {
  if (array.type != npy_type_for(tensor.dtype)) {
    refuse("{} holds {}, but {} is {}, which travels as {}", file, numpy_name(array.type),
           tensor.name, tensor.dtype, numpy_name(npy_type_for(tensor.dtype)));
  }
  if (std::ranges::equal(array.shape, std::span(tensor.shape).subspan(1)) &&
      tensor.access == format::Access::In) {
    for (int64_t member = 0; member < tensor.shape[0]; ++member) tensor.data += array.data;
    return;  // the whole batch shares it
  }
  if (!joins_axes(array.shape, tensor.shape) && !joins_axes(tensor.shape, array.shape)) {
    refuse("{} has shape {}, but {} must be {} for this problem", file, shape_text(array.shape),
           tensor.name, shape_text(tensor.shape));
  }
  tensor.data = std::move(array.data);
}

// Without a first axis that is 1 whatever the given sizes are, such as a batch that no one named.
std::vector<int64_t> shape_to_save(const ProblemType& type, size_t position, Problem problem,
                                   std::vector<int64_t> shape) {
  for (int64_t& dim : std::span(problem.values, type.dim_count())) {
    if (dim != kUndefined) dim = 1 << 20;
  }
  const runtime::ResolvedProblem large(type, problem.values);
  if (shape.size() > 1 && shape[0] == 1 &&
      large.region(tensor_at(type, position), nullptr).shape[0] == 1)
    shape.erase(shape.begin());
  return shape;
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

  Arrays arrays;
  for (const auto& [position, file] : inputs) {
    const std::string contents = read_file(file);
    arrays[position] = at_place(file, [&] { return parse_npy(contents); });
    infer_fields(type, tensor_at(type, position), arrays[position], problem);
  }
  for (int pass = 0; pass < 2; ++pass) {  // what one file tells can change a default for another
    for (const auto& [position, array] : arrays) {
      const format::Tensor& tensor = tensor_at(type, position);
      if (array.shape.size() <= tensor.shape()->size())
        infer_dims_in_expressions(type, tensor, array, problem);
    }
  }
  const runtime::ResolvedProblem resolved(type, problem.values);
  std::vector<HostTensor> tensors = describe_tensors(resolved);
  for (size_t i = 0; i < tensors.size(); ++i) {
    HostTensor& tensor = tensors[i];
    if (inputs.contains(i)) {
      take_input(tensor, arrays[i], inputs.at(i));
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
  run.add("--out", run.own.outputs, "NAME=FILE.npy").with_many_words();
}

}  // namespace pyhip_aot::tools
