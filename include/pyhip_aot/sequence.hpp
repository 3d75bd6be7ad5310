// Calls that run one after another on a stream, such as a model's layer. They share one workspace.
#pragma once

#include <algorithm>

#include "pyhip_aot/pyhip_aot.hpp"

namespace pyhip_aot {

class Sequence {
 public:
  struct Call {
    const char* op;
    Selection selection;
    std::vector<const void*> tensors;
  };

  explicit Sequence(Device device) : device_(std::move(device)) {}

  // Selects now, and loads the kernels in the current context, so that launch() may be captured.
  template <class Spec>
  void add(const typename Spec::Problem& fields, const typename Spec::Tensors& tensors) {
    const TypedOp<Spec> op = device_.op<Spec>();
    const auto pointers = Spec::pointers(tensors);
    add(op, Spec::kName, op.problem(fields), {pointers.begin(), pointers.end()});
  }

  // The same for any op. `name` is kept for calls(), and `tensors` are in the op's order.
  void add(const Op& op, const char* name, const Problem& problem,
           std::vector<const void*> tensors) {
    op.preload(problem);
    calls_.push_back({name, op.select(problem), std::move(tensors)});
    workspace_bytes_ = std::max(workspace_bytes_, calls_.back().selection.workspace_bytes);
  }

  const std::vector<Call>& calls() const { return calls_; }
  uint64_t workspace_bytes() const { return workspace_bytes_; }

  void launch(Workspace workspace, void* stream = nullptr) const {
    for (const Call& call : calls_) {
      call.selection.launch(call.tensors.data(), call.tensors.size(), workspace, stream);
    }
  }

 private:
  Device device_;
  std::vector<Call> calls_;
  uint64_t workspace_bytes_ = 0;
};

}  // namespace pyhip_aot
