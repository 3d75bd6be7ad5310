// Loads an op's kernels at their first use, once for each context. Finding a loaded one takes no
// lock.
#pragma once

#include <atomic>
#include <vector>

#include "runtime/drivers/driver.h"
#include "runtime/once.h"
#include "runtime/package/section.h"

namespace pyhip_aot::runtime {

class KernelLoader {
 public:
  KernelLoader(const Section& section, Driver& driver) : section_(section), driver_(driver) {}
  KernelLoader(const KernelLoader&) = delete;
  KernelLoader& operator=(const KernelLoader&) = delete;
  ~KernelLoader();

  void* function(uint32_t kernel, const Context& context, void* stream);

 private:
  struct Loaded {
    std::vector<std::byte> code;  // HIP goes on reading it for as long as the module is loaded
    LoadedKernel kernel;
  };

  struct ContextKernels {
    Context context;
    std::vector<Once<Loaded>> kernels;
    ContextKernels* older;
  };

  ContextKernels& kernels_of(const Context& context);
  std::unique_ptr<Loaded> load(uint32_t kernel, void* stream) const;

  const Section& section_;
  Driver& driver_;
  std::atomic<ContextKernels*> newest_ = nullptr;  // owns the list
};

}  // namespace pyhip_aot::runtime
