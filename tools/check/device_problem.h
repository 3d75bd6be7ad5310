// A problem's tensors on a device, laid out by its strides and no better aligned than it promises.
// Outputs, padding and workspace are poisoned with 0xFF, which is NaN in every float format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/op.h"
#include "tools/check/workbench.h"

namespace pyhip_aot::tools {

// Dense and row-major.
struct HostTensor {
  std::string name;
  std::string dtype;
  format::Access access;
  bool is_optional;
  int64_t element_bytes;
  std::vector<int64_t> shape;
  int64_t elements;       // 0 if it is absent
  std::string data = {};  // empty until it is filled

  int64_t bytes() const { return elements * element_bytes; }
};

std::vector<HostTensor> describe_tensors(const runtime::ResolvedProblem& problem);

class DeviceTensor {
 public:
  DeviceTensor(Workbench& bench, const runtime::Region& layout, int64_t alignment);

  std::byte* data() const { return memory_.get() + start_; }
  int64_t span_bytes() const { return span_bytes_; }

  void poison();
  void upload(std::string_view dense);
  void download(std::string& dense) const;
  bool padding_is_untouched() const;

 private:
  // Bytes that belong to the tensor, and how many after them are watched padding.
  struct Run {
    int64_t offset;
    int64_t dense_offset;
    int64_t padding_after;
  };

  bool is_poison(int64_t offset, int64_t bytes) const;

  Workbench* bench_;
  int64_t run_bytes_;
  std::vector<Run> runs_;
  int64_t span_bytes_ = 0;
  int64_t start_;
  DeviceMemory memory_;
};

class DeviceProblem {
 public:
  // Uploads the inputs of `tensors`, which must outlive this.
  DeviceProblem(Workbench& bench, const runtime::ResolvedProblem& problem,
                const std::vector<HostTensor>& tensors);

  // Poisons the outputs and the workspace, launches, and waits.
  void run(const pyhip_aot_selection& selection);

  void download(size_t tensor, std::string& dense) const;
  // The name of an output, or "the workspace", that the last run wrote outside of; or empty.
  std::string find_stray_write() const;

  // The median microseconds of a launch whose inputs are in no cache.
  double time(const pyhip_aot_selection& selection, int replays);

 private:
  void prepare_workspace(uint64_t bytes);
  void make_cold_copies();
  void launch(const pyhip_aot_selection& selection, const std::vector<const void*>& pointers) const;

  Workbench& bench_;
  const std::vector<HostTensor>& host_;
  std::vector<std::optional<DeviceTensor>> tensors_;
  std::vector<const void*> pointers_;
  std::optional<DeviceTensor> workspace_;
  DeviceMemory cold_memory_;
  std::vector<std::vector<const void*>> cold_copies_;
};

}  // namespace pyhip_aot::tools
