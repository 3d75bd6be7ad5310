#include "runtime/launch/kernel_loader.h"

namespace pyhip_aot::runtime {

KernelLoader::~KernelLoader() {
  for (const ContextKernels& loaded : contexts_) {
    for (size_t kernel = 0; kernel < loaded.functions.size(); ++kernel) {
      if (void* function = loaded.functions[kernel].load()) {
        driver_.unload({loaded.modules[kernel], function}, loaded.context);
      }
    }
  }
}

void* KernelLoader::load(uint32_t kernel_number, const Context& context, void* stream) {
  const format::Index& index = section_.index();
  const std::scoped_lock lock(mutex_);
  ContextKernels* loaded = find(context);
  if (loaded == nullptr) {
    const size_t count = index.kernels()->size();
    contexts_.push_front({context, newest_.load(), std::vector<std::atomic<void*>>(count),
                          std::vector<void*>(count)});
    newest_ = loaded = &contexts_.front();
  }
  if (void* function = loaded->functions[kernel_number].load()) return function;

  const format::Kernel& kernel = *index.kernels()->Get(kernel_number);
  std::vector<std::byte>& code = images_[kernel.image()];
  if (code.empty()) code = section_.unpack_image(kernel.image());
  const flatbuffers::String* symbol = kernel.symbol() != nullptr ? kernel.symbol() : kernel.name();
  const LoadedKernel result = driver_.load({.symbol = symbol->c_str(),
                                            .code = code,
                                            .dynamic_shared_bytes = kernel.dynamic_shared_bytes(),
                                            .compiler = index.provenance()->compiler()->c_str()},
                                           stream);
  loaded->modules[kernel_number] = result.module;
  loaded->functions[kernel_number] = result.function;
  return result.function;
}

}  // namespace pyhip_aot::runtime
