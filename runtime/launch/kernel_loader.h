// Loads an op's kernels at their first use, once for each context. Finding a loaded one takes no
// lock.
#pragma once

#include <atomic>
#include <forward_list>
#include <map>
#include <mutex>
#include <vector>

#include "runtime/drivers/driver.h"
#include "runtime/package/section.h"

namespace pyhip_aot::runtime {

class KernelLoader {
 public:
  KernelLoader(const Section& section, Driver& driver) : section_(section), driver_(driver) {}
  KernelLoader(const KernelLoader&) = delete;
  KernelLoader& operator=(const KernelLoader&) = delete;
  ~KernelLoader();

  void* function(uint32_t kernel, const Context& context, void* stream) {
    if (const ContextKernels* loaded = find(context)) {
      if (void* function = loaded->functions[kernel].load(std::memory_order_acquire)) {
        return function;
      }
    }
    return load(kernel, context, stream);
  }

 private:
  struct ContextKernels {
    Context context;
    ContextKernels* older;
    std::vector<std::atomic<void*>> functions;
    std::vector<void*> modules;
  };

  ContextKernels* find(const Context& context) const {
    ContextKernels* loaded = newest_.load(std::memory_order_acquire);
    while (loaded != nullptr && loaded->context.id != context.id) loaded = loaded->older;
    return loaded;
  }

  void* load(uint32_t kernel, const Context& context, void* stream);

  const Section& section_;
  Driver& driver_;
  std::atomic<ContextKernels*> newest_ = nullptr;
  std::mutex mutex_;
  std::forward_list<ContextKernels> contexts_;
  // HIP goes on reading an image for as long as its module is loaded.
  std::map<uint32_t, std::vector<std::byte>> images_;
};

}  // namespace pyhip_aot::runtime
