// Runs a configuration's launch plan on a driver.
#pragma once

#include <span>

#include "runtime/launch/kernel_loader.h"
#include "runtime/problem.h"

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
  Launcher(const Section& section, const ProblemType& type, Driver& driver, int64_t cus)
      : index_(section.index()),
        type_(type),
        driver_(driver),
        cus_(cus),
        checks_memory_(driver.checks_memory()),
        loader_(section, driver) {}

  // `fields` is a resolved problem that the configuration fits.
  void launch(uint32_t config, std::span<const int64_t> fields, const Buffers& buffers,
              void* stream);
  void preload(uint32_t config);

 private:
  std::vector<Region> regions(const format::Variant& variant, const Evaluation& plan,
                              std::span<const int64_t> fields, const Buffers& buffers) const;

  const format::Index& index_;
  const ProblemType& type_;
  Driver& driver_;
  int64_t cus_;
  bool checks_memory_;
  KernelLoader loader_;
};

}  // namespace pyhip_aot::runtime
