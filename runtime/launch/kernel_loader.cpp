#include "runtime/launch/kernel_loader.h"

namespace pyhip_aot::runtime {

KernelLoader::~KernelLoader() {
  for (ContextKernels* next = newest_; next != nullptr;) {
    const std::unique_ptr<ContextKernels> owned(next);
    for (const Once<Loaded>& slot : owned->kernels) {
      if (const Loaded* loaded = slot.made()) driver_.unload(loaded->kernel, owned->context);
    }
    next = owned->older;
  }
}

void* KernelLoader::function(uint32_t kernel, const Context& context, void* stream) {
  Once<Loaded>& slot = kernels_of(context).kernels[kernel];
  return slot.get([&] { return load(kernel, stream); }).kernel.function;
}

KernelLoader::ContextKernels& KernelLoader::kernels_of(const Context& context) {
  for (ContextKernels* newest = newest_.load(std::memory_order_acquire);;) {
    for (ContextKernels* known = newest; known != nullptr; known = known->older) {
      if (known->context.id == context.id) return *known;
    }
    auto fresh = std::make_unique<ContextKernels>(ContextKernels{
        context, std::vector<Once<Loaded>>(section_.index().kernels()->size()), newest});
    if (newest_.compare_exchange_strong(newest, fresh.get())) return *fresh.release();
  }
}

std::unique_ptr<KernelLoader::Loaded> KernelLoader::load(uint32_t number, void* stream) const {
  const format::Index& index = section_.index();
  const format::Kernel& kernel = *index.kernels()->Get(number);
  const flatbuffers::String* symbol = kernel.symbol() != nullptr ? kernel.symbol() : kernel.name();
  auto loaded = std::make_unique<Loaded>();
  loaded->code = section_.unpack_image(kernel.image());
  loaded->kernel = driver_.load({.symbol = symbol->c_str(),
                                 .code = loaded->code,
                                 .dynamic_shared_bytes = kernel.dynamic_shared_bytes(),
                                 .compiler = index.provenance()->compiler()->c_str()},
                                stream);
  return loaded;
}

}  // namespace pyhip_aot::runtime
