#include "tools/check/arrays.h"

#include <numeric>

#include "runtime/describe.h"
#include "runtime/package/package.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using runtime::kUndefined;
using runtime::Problem;
using runtime::ProblemType;

const format::Tensor& tensor_at(const ProblemType& type, size_t position) {
  return *type.signature().tensors()->Get(position);
}

// That a tensor is given tells an option such as bias, and its elements may tell a dtype.
void infer_options(const ProblemType& type, const format::Tensor& tensor, const NpyArray& array,
                   Problem& problem) {
  for (uint32_t i = type.dim_count(); i < type.alignment_field(); ++i) {
    const format::Field& field = type.field(i);
    if (problem.values[i] != kUndefined) continue;
    if (field.resolved() == tensor.present()) problem.values[i] = 1;
    // A tensor that a batch shares unless told, given for each member.
    if (field.resolved() == tensor.strides()->Get(0) &&
        runtime::view(field.default_text()) == "0" &&
        array.shape.size() == tensor.shape()->size()) {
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

// An axis that is written as a bare field tells that field's value. Once an axis disagrees with
// what is known, those before it mean something else: a column [n, 1] is no batch of n.
void infer_bare_dims(const ProblemType& type, const format::Tensor& tensor, const NpyArray& array,
                     Problem& problem) {
  const auto& axes = *tensor.shape_text();
  for (size_t i = 1; i <= std::min<size_t>(axes.size(), array.shape.size()); ++i) {
    const int field = type.find_field(runtime::view(axes.Get(axes.size() - i)));
    if (field < 0) continue;
    const int64_t size = array.shape[array.shape.size() - i];
    if (problem.values[field] == kUndefined) problem.values[field] = size;
    if (problem.values[field] != size) return;
  }
}

// Another axis may tell a dimension that it names, such as the batch of `batch + 1`.
void infer_dims_in_expressions(const ProblemType& type, const format::Tensor& tensor,
                               const NpyArray& array, Problem& problem) {
  const auto& axes = *tensor.shape_text();
  if (array.shape.size() > axes.size()) return;
  for (size_t i = 1; i <= array.shape.size(); ++i) {
    const size_t axis = axes.size() - i;
    const int64_t size = array.shape[array.shape.size() - i];
    const auto gives_size = [&](const Problem& guess) {
      const runtime::ResolvedProblem resolved(type, guess.values);
      return resolved.region(tensor, nullptr).shape[axis] == size;
    };
    if (type.find_field(runtime::view(axes.Get(axis))) >= 0 && !gives_size(problem)) return;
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

std::string spell_array(const ProblemType& type, size_t position, const GivenArray& array) {
  const format::Tensor& tensor = tensor_at(type, position);
  std::string axes;
  for (const flatbuffers::String* axis : *tensor.shape_text())
    runtime::append_listed(axes, runtime::view(axis));
  return sprint("{} has shape {}, where {} is [{}]", array.file, shape_text(array.shape),
                runtime::view(tensor.name()), axes);
}

std::string how_to_convert(const HostTensor& tensor, const NpyArray& array) {
  if (tensor.dtype == "bf16" && array.type.starts_with('f')) {
    return "; save it as float16 to use fp16, or its bits as "
           "(x.astype('f4').view('u4') >> 16).astype('u2')";
  }
  const std::string wanted = npy_type_for(tensor.dtype);
  return wanted.starts_with('u') ? "" : sprint("; save x.astype('{}')", numpy_name(wanted));
}

}  // namespace

void infer_problem(const ProblemType& type, const GivenArrays& arrays, Problem& problem) {
  for (const auto& [position, array] : arrays)
    infer_options(type, tensor_at(type, position), array, problem);
  // The tensors that every problem has speak first, so that a bias cannot overrule them.
  for (const bool takes_all : {false, true}) {
    const auto for_each_array = [&](auto infer) {
      for (const auto& [position, array] : arrays) {
        const format::Tensor& tensor = tensor_at(type, position);
        if (takes_all || runtime::describe_tensor(type, tensor).conditional == 0)
          infer(type, tensor, array, problem);
      }
    };
    for_each_array(infer_bare_dims);
    for_each_array(infer_dims_in_expressions);
    for_each_array(infer_dims_in_expressions);  // one file can change a default for another
  }
  const runtime::ResolvedProblem resolved(type, problem.values);
  if (arrays.empty() || !contains(resolved.fields().first(type.dim_count()), kUndefined)) return;
  std::string shapes;
  for (const auto& [position, array] : arrays) shapes += "\n" + spell_array(type, position, array);
  refuse("{}: {}, or give arrays whose shapes tell it{}", type.op(), resolved.fault(), shapes);
}

void take_input(HostTensor& tensor, GivenArray& array) {
  if (array.type != npy_type_for(tensor.dtype)) {
    refuse("{} holds {}, but {} is {}, which travels as {}{}", array.file, numpy_name(array.type),
           tensor.name, tensor.dtype, numpy_name(npy_type_for(tensor.dtype)),
           how_to_convert(tensor, array));
  }
  if (std::ranges::equal(array.shape, std::span(tensor.shape).subspan(1)) &&
      tensor.access == format::Access::In) {
    for (int64_t member = 0; member < tensor.shape[0]; ++member) tensor.data += array.data;
    return;  // the whole batch shares it
  }
  if (!joins_axes(array.shape, tensor.shape) && !joins_axes(tensor.shape, array.shape)) {
    refuse("{} has shape {}, but {} must be {} for this problem", array.file,
           shape_text(array.shape), tensor.name, shape_text(tensor.shape));
  }
  tensor.data = std::move(array.data);
}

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

}  // namespace pyhip_aot::tools
