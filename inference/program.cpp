#include "inference/program.h"

#include <cstring>
#include <numeric>
#include <set>

#include "tools/manifest/target.h"
#include "tools/support/text.h"

namespace pyhip_aot::inference {

using namespace tools;

namespace {

constexpr int64_t kUsualAlignment = 16;

int64_t aligned(int64_t bytes) { return (bytes + 255) / 256 * 256; }

int64_t extent(const pyhip_aot_layout& layout, int rank) {
  int64_t elements = 1;
  for (int axis = 0; axis < rank; ++axis)
    elements += (layout.shape[axis] - 1) * layout.strides[axis];
  return elements;
}

std::string text_of(const Call& call, std::string_view target) {
  const Target* gpu = find_stock_target(architecture_of(target));
  const std::string_view fp8 = gpu != nullptr ? gpu->fp8() : "e4m3fn";
  std::string text;
  for (const Call::Fields* fields : {&call.fields, &call.details}) {
    for (const auto& [name, value] : *fields)
      text += sprint("{}={} ", name, value == kTargetFp8 ? fp8 : std::string_view(value));
  }
  return text;
}

std::string gigabytes(int64_t bytes) {
  return sprint("{:.2f} GB", static_cast<double>(bytes) / 1e9);
}

}  // namespace

void Block::lay_out() {
  for (auto& [name, buffer] : buffers) {
    buffer.offset = bytes;
    bytes += aligned(buffer.bytes);
  }
}

void Inputs::set_bytes(const std::string& name, std::span<const std::byte> bytes) const {
  if (!has(name)) return;
  const Buffer& buffer = block_.buffers.at(name);
  if (std::ssize(bytes) != buffer.bytes) throw std::logic_error(name + " has the wrong size");
  std::memcpy(host_ + buffer.offset, bytes.data(), bytes.size());
}

const Program::Step& Program::add(std::vector<Call> calls) {
  Step& step = steps_.emplace_back(Step{std::move(calls), {}, {}, Sequence(device_)});
  for (const Call& call : step.calls) {
    const auto title = [&] {
      return call.layer < 0 ? call.name : sprint("layer {}'s {}", call.layer, call.name);
    };
    if (!call.obstacle.empty()) refuse("{}: {}", title(), call.obstacle);
    try {
      step.problems.push_back(plan(call, step.inputs));
    } catch (const Exception& error) {
      const bool lacks_it =
          error.status() == PYHIP_AOT_MISSING_OP || error.status() == PYHIP_AOT_NO_KERNEL;
      refuse("{}: {}{}", title(), error.what(),
             lacks_it ? "\n`pyhip-aot build MODEL` makes a package for a model" : "");
    }
  }
  step.inputs.lay_out();
  return step;
}

// Makes each of the call's buffers large enough for it.
Problem Program::plan(const Call& call, Block& inputs) {
  const Op op = device_.op(call.op);
  Problem problem = op.problem(text_of(call, device_.target()));
  op.select(problem);  // only a legal problem has layouts
  const std::vector<pyhip_aot_layout> layouts = op.layouts(problem);
  const std::vector<pyhip_aot_tensor_info> tensors = op.tensors();
  int64_t alignment = kUsualAlignment;
  for (const auto& [tensor, operand] : call.tensors) {
    const int index = pyhip_aot_tensor_index(op.handle(), tensor.c_str());
    if (index < 0) refuse("the package's {} has no tensor {}; build it again", call.op, tensor);
    const pyhip_aot_layout& layout = layouts[index];
    Block& block = operand.kind == Operand::Kind::kInput ? inputs : shared_;
    Buffer& buffer =
        block.buffers.try_emplace(operand.name, Buffer{operand.kind, layout.dtype}).first->second;
    const int64_t size = element_bytes(layout.dtype);
    buffer.bytes =
        std::max(buffer.bytes, size * (operand.offset + extent(layout, tensors[index].rank)));
    alignment = std::gcd(alignment, size * operand.offset);
  }
  if (alignment < kUsualAlignment) op.set(problem, "alignment", alignment);
  workspace_.bytes = std::max(workspace_.bytes, op.select(problem).workspace_bytes);
  return problem;
}

int64_t Program::bytes_of(Operand::Kind kind) const {
  int64_t bytes = 0;
  for (const auto& [name, buffer] : shared_.buffers)
    bytes += buffer.kind == kind ? buffer.bytes : 0;
  return bytes;
}

void Program::allocate() {
  shared_.lay_out();
  int64_t bytes = shared_.bytes + static_cast<int64_t>(workspace_.bytes);
  for (const Step& step : steps_) bytes += step.inputs.bytes;
  if (const auto free = static_cast<int64_t>(bench_.free_bytes()); bytes > free) {
    const int64_t weights = bytes_of(Operand::Kind::kWeight);
    const int64_t cache = bytes_of(Operand::Kind::kCache);
    refuse(
        "{} has {} of free memory, and this needs {}: {} of weights, {} of cache and {} for a "
        "step's tokens",
        device_.name(), gigabytes(free), gigabytes(bytes), gigabytes(weights), gigabytes(cache),
        gigabytes(bytes - weights - cache));
  }
  allocation_ = bench_.allocate(bytes);
  shared_.device = allocation_.get();
  std::byte* next = shared_.device + shared_.bytes;
  for (Step& step : steps_) step.inputs.device = std::exchange(next, next + step.inputs.bytes);
  workspace_.data = next;
  for (Step& step : steps_) bind(step);
}

void Program::bind(Step& step) {
  for (size_t i = 0; i < step.calls.size(); ++i) {
    const Call& call = step.calls[i];
    const Op op = device_.op(call.op);
    const std::vector<pyhip_aot_layout> layouts = op.layouts(step.problems[i]);
    std::vector<const void*> pointers(layouts.size());
    for (const auto& [tensor, operand] : call.tensors) {
      const int index = pyhip_aot_tensor_index(op.handle(), tensor.c_str());
      const Block& block = operand.kind == Operand::Kind::kInput ? step.inputs : shared_;
      pointers[index] =
          block.address(operand.name) + (operand.offset * element_bytes(layouts[index].dtype));
    }
    step.sequence.add(op, call.op.c_str(), step.problems[i], std::move(pointers));
  }
}

std::vector<const Weight*> Program::weights() const {
  std::vector<const Weight*> all;
  std::set<std::string_view> names;
  for (const Step& step : steps_) {
    for (const Call& call : step.calls) {
      for (const Weight& weight : call.weights) {
        if (names.insert(weight.name).second) all.push_back(&weight);
      }
    }
  }
  return all;
}

void Program::write(const std::string& name, std::span<const std::byte> bytes) const {
  if (std::ssize(bytes) > shared_.buffers.at(name).bytes)
    throw std::logic_error(name + " is too small");
  bench_.copy(shared_.address(name), bytes.data(), bytes.size());
}

Bytes Program::read(const std::string& name) const {
  Bytes bytes(shared_.buffers.at(name).bytes);
  bench_.copy(bytes.data(), shared_.address(name), bytes.size());
  return bytes;
}

}  // namespace pyhip_aot::inference
