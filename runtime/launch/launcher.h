// Runs a configuration's launch plan on a driver.
#pragma once

#include <span>

#include "runtime/launch/kernel_loader.h"
#include "runtime/problem.h"
#include "runtime/select/selector.h"
#include "runtime/word_cache.h"

namespace pyhip_aot::runtime {

struct Buffers {
  std::span<const void* const> tensors;
  void* workspace;
  uint64_t workspace_bytes;

  const void* tensor(size_t index) const {
    return index < tensors.size() ? tensors[index] : nullptr;
  }
};

class Launcher {
 public:
  Launcher(const Section& section, const ProblemType& type, Driver& driver,
           const Controls& controls);

  // `fields` is a resolved problem that the configuration fits.
  void launch(uint32_t config, std::span<const int64_t> fields, const Buffers& buffers,
              void* stream);
  void preload(uint32_t config);

 private:
  class Preparation;

  // What one step of a configuration launches, looked up once. `symbol` is null for a fill.
  struct StepKernel {
    const format::Step* step;
    uint32_t number;  // among its variant's
    uint32_t words;   // that it takes in `prepared_`
    const char* symbol;
    uint32_t threads;
    uint32_t dynamic_shared_bytes;
    uint32_t argument_bytes;
    bool overlaps_previous;
    std::span<const uint16_t> parameter_offsets;
  };

  static std::vector<StepKernel> list_steps(const format::Index& index, const Controls& controls,
                                            std::vector<uint32_t>& first_steps);

  // Gives how many rounds the plan has.
  uint32_t issue(uint32_t config, std::span<const int64_t> fields, uint32_t round,
                 const Buffers& buffers, const Context& context, void* stream);

  const format::Index& index_;
  const ProblemType& type_;
  Driver& driver_;
  int64_t cus_;
  bool checks_memory_;
  uint32_t tensor_count_;
  std::vector<uint32_t> first_step_;  // for each configuration, and one past the last
  std::vector<StepKernel> steps_;
  // Evaluating a plan and encoding its tensor maps would add a third to the driver's own time. So
  // each step is kept by its problem, and lacks only its pointers.
  WordCache prepared_;
  KernelLoader loader_;
};

}  // namespace pyhip_aot::runtime
