#include "tools/check/device_problem.h"

#include <algorithm>
#include <cmath>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr int64_t kGuardBytes = 256;
constexpr uint8_t kPoison = 0xFF;
constexpr int64_t kLargestWhollyPoisoned = int64_t{256} << 20;
constexpr int64_t kMaxHostBytes = int64_t{16} << 30;
constexpr int64_t kMaxColdCopies = 512;
constexpr double kLeastGraphUs = 400;  // long enough to hide the cost of starting a graph
constexpr double kMaxGraphLaunches = 1024;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

std::vector<HostTensor> describe_tensors(const runtime::ResolvedProblem& problem) {
  problem.require_legal();
  std::vector<HostTensor> tensors;
  for (const format::Tensor* tensor : *problem.type().signature().tensors()) {
    const runtime::Region region = problem.region(*tensor, nullptr);
    HostTensor& host = tensors.emplace_back(
        HostTensor{.name = region.name,
                   .dtype = runtime::spell(problem[tensor->dtype()], problem.type().signature()),
                   .access = tensor->access(),
                   .is_optional = tensor->optional(),
                   .element_bytes = region.element_bytes,
                   .shape = {region.shape.begin(), region.shape.begin() + region.rank},
                   .elements = runtime::holds(problem[tensor->used()]) ? 1 : 0});
    for (const int64_t extent : host.shape) {
      if (__builtin_mul_overflow(host.elements, extent, &host.elements) ||
          host.elements > kMaxHostBytes / host.element_bytes) {
        refuse("tensor {} is past the {} GiB that the tool holds; use a smaller problem", host.name,
               kMaxHostBytes >> 30);
      }
    }
  }
  return tensors;
}

DeviceTensor::DeviceTensor(Workbench& bench, const runtime::Region& layout, int64_t alignment)
    : bench_(&bench),
      run_bytes_(layout.element_bytes),
      start_(kGuardBytes + (std::max(alignment, layout.element_bytes) % kGuardBytes)) {
  int axis = layout.rank - 1;
  for (; axis >= 0 &&
         (layout.shape[axis] == 1 || layout.strides[axis] * layout.element_bytes == run_bytes_);
       --axis) {
    run_bytes_ *= layout.shape[axis];
  }
  runs_ = {{0, 0, kGuardBytes}};
  for (; axis >= 0; --axis) {
    const auto inner = static_cast<int64_t>(runs_.size());
    for (int64_t i = inner; i < inner * layout.shape[axis]; ++i) {
      const int64_t offset =
          runs_[i - inner].offset + (layout.strides[axis] * layout.element_bytes);
      runs_.push_back({offset, i * run_bytes_, kGuardBytes});
    }
  }
  std::ranges::sort(runs_, {}, &Run::offset);
  for (size_t i = 0; i + 1 < runs_.size(); ++i) {
    runs_[i].padding_after =
        std::clamp<int64_t>(runs_[i + 1].offset - runs_[i].offset - run_bytes_, 0, kGuardBytes);
  }
  span_bytes_ = runs_.back().offset + run_bytes_;
  memory_ = bench.allocate(start_ + span_bytes_ + kGuardBytes);
}

void DeviceTensor::poison() {
  if (span_bytes_ <= kLargestWhollyPoisoned) {
    return bench_->fill(memory_.get(), kPoison, start_ + span_bytes_ + kGuardBytes);
  }
  bench_->fill(memory_.get(), kPoison, start_);
  for (const Run& run : runs_)
    bench_->fill(data() + run.offset, kPoison, run_bytes_ + run.padding_after);
}

void DeviceTensor::upload(std::string_view dense) {
  for (const Run& run : runs_)
    bench_->copy(data() + run.offset, &dense[run.dense_offset], run_bytes_);
}

void DeviceTensor::download(std::string& dense) const {
  dense.resize(runs_.size() * run_bytes_);
  for (const Run& run : runs_)
    bench_->copy(&dense[run.dense_offset], data() + run.offset, run_bytes_);
}

bool DeviceTensor::is_poison(int64_t offset, int64_t bytes) const {
  std::vector<uint8_t> found(bytes);
  if (bytes > 0) bench_->copy(found.data(), data() + offset, bytes);
  return std::ranges::count(found, kPoison) == bytes;
}

bool DeviceTensor::padding_is_untouched() const {
  return is_poison(-kGuardBytes, kGuardBytes) && std::ranges::all_of(runs_, [&](const Run& run) {
           return is_poison(run.offset + run_bytes_, run.padding_after);
         });
}

DeviceProblem::DeviceProblem(Workbench& bench, const runtime::ResolvedProblem& problem,
                             const std::vector<HostTensor>& tensors)
    : bench_(bench), host_(tensors), tensors_(tensors.size()), pointers_(tensors.size()) {
  const int64_t alignment = problem.fields()[problem.type().alignment_field()];
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].elements == 0) continue;
    const format::Tensor& spec = *problem.type().signature().tensors()->Get(i);
    DeviceTensor& tensor = tensors_[i].emplace(bench, problem.region(spec, nullptr), alignment);
    pointers_[i] = tensor.data();
    tensor.poison();
    if (tensors[i].access != format::Access::Out) tensor.upload(tensors[i].data);
  }
}

void DeviceProblem::prepare_workspace(uint64_t bytes) {
  const auto size = static_cast<int64_t>(bytes);
  if (size == 0) return workspace_.reset();
  if (workspace_ && workspace_->span_bytes() == size) return workspace_->poison();
  workspace_
      .emplace(bench_, runtime::Region{"workspace", nullptr, 1, 1, {size}, {1}, true}, kGuardBytes)
      .poison();
}

void DeviceProblem::launch(const pyhip_aot_selection& selection,
                           const std::vector<const void*>& pointers) const {
  runtime::Op::launch(
      selection, {pointers, workspace_ ? workspace_->data() : nullptr, selection.workspace_bytes},
      bench_.stream());
}

void DeviceProblem::run(const pyhip_aot_selection& selection) {
  for (size_t i = 0; i < host_.size(); ++i) {
    std::optional<DeviceTensor>& tensor = tensors_[i];
    if (!tensor || host_[i].access == format::Access::In) continue;
    tensor->poison();
    if (host_[i].access == format::Access::InOut) tensor->upload(host_[i].data);
  }
  prepare_workspace(selection.workspace_bytes);
  launch(selection, pointers_);
  bench_.synchronize();
}

void DeviceProblem::download(size_t tensor, std::string& dense) const {
  if (const std::optional<DeviceTensor>& source = tensors_[tensor]) return source->download(dense);
  dense.clear();
}

std::string DeviceProblem::find_stray_write() const {
  for (size_t i = 0; i < host_.size(); ++i) {
    const std::optional<DeviceTensor>& tensor = tensors_[i];
    if (tensor && !tensor->padding_is_untouched()) return host_[i].name;
  }
  return workspace_ && !workspace_->padding_is_untouched() ? "the workspace" : "";
}

void DeviceProblem::make_cold_copies() {
  int64_t copy_bytes = 0;
  int64_t input_bytes = 1;
  for (size_t i = 0; i < host_.size(); ++i) {
    if (const auto& tensor = tensors_[i]) copy_bytes += tensor->span_bytes() + (2 * kGuardBytes);
    if (host_[i].access != format::Access::Out) input_bytes += host_[i].bytes();
  }
  // Outputs clear the cache as well as inputs do, once they are the larger.
  const auto clearing_bytes = static_cast<int64_t>(bench_.cache_clearing_bytes());
  const int64_t copies =
      std::min(kMaxColdCopies, 1 + (clearing_bytes / std::max(input_bytes, copy_bytes / 2)));
  cold_memory_ = bench_.allocate(copies * copy_bytes);
  uint64_t offset = 0;
  cold_copies_.assign(copies, pointers_);
  for (std::vector<const void*>& pointers : cold_copies_) {
    for (size_t i = 0; i < host_.size(); ++i) {
      const std::optional<DeviceTensor>& tensor = tensors_[i];
      if (!tensor) continue;
      // Aligned as an allocator would, unless the problem says that the data is not.
      const uint64_t skew = reinterpret_cast<uintptr_t>(tensor->data()) % 16;
      std::byte* copy = cold_memory_.get() + offset + skew;
      bench_.copy(copy, tensor->data(), tensor->span_bytes());
      pointers[i] = copy;
      offset += runtime::round_up(skew + tensor->span_bytes(), kGuardBytes);
    }
  }
}

double DeviceProblem::time(const pyhip_aot_selection& selection, int replays) {
  if (cold_copies_.empty()) make_cold_copies();
  prepare_workspace(selection.workspace_bytes);
  const auto us_a_launch = [&](size_t launches, int count) {
    const auto enqueue = [&] {
      for (size_t i = 0; i < launches; ++i)
        launch(selection, cold_copies_[i % cold_copies_.size()]);
    };
    return median(bench_.time_graph(enqueue, count)) / static_cast<double>(launches);
  };
  launch(selection, pointers_);  // loads the kernels outside the capture
  const auto round = static_cast<double>(cold_copies_.size());
  const double rounds =
      std::ceil(std::min(kMaxGraphLaunches, kLeastGraphUs / us_a_launch(1, 1)) / round);
  return us_a_launch(static_cast<size_t>(std::max(rounds, 1.0) * round), replays);
}

}  // namespace pyhip_aot::tools
