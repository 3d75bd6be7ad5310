#include "tools/check/workbench.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "runtime/drivers/library.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using runtime::Library;

class HostWorkbench final : public Workbench {
 public:
  void* stream() const override { return nullptr; }

  // Pages cost nothing until touched, so a tensor with huge strides is cheap.
  DeviceMemory allocate(size_t bytes) override {
    const size_t size = std::max<size_t>(bytes, 1);
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED) refuse("cannot allocate {} bytes; use a smaller problem", bytes);
    return {static_cast<std::byte*>(data), [size](std::byte* start) { munmap(start, size); }};
  }

  DeviceMemory allocate_pinned(size_t bytes) override { return allocate(bytes); }
  size_t free_bytes() const override { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }
  std::function<void()> capture(const std::function<void()>& enqueue) override { return enqueue; }

  void fill(std::byte* device, uint8_t value, size_t bytes) override {
    std::memset(device, value, bytes);
  }
  void start_copy(void* to, const void* from, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void synchronize() override {}
  size_t cache_clearing_bytes() const override { return 0; }

  std::vector<double> time_graph(const std::function<void()>& /*enqueue*/,
                                 int /*replays*/) override {
    refuse("the simulator yields no timings; use a GPU");
  }
};

// HIP and CUDA differ in these functions' names alone.
struct GpuApi {
  template <class... Arguments>
  using Function = runtime::DriverFunction<Arguments...>;

  bool is_hip;
  Library library = is_hip ? Library::hip() : Library::cuda();
  const char* name(const char* hip, const char* cuda) const { return is_hip ? hip : cuda; }

  Function<unsigned> init{library, name("hipInit", "cuInit")};
  Function<void**, size_t> allocate{library, name("hipMalloc", "cuMemAlloc_v2")};
  Function<void*> free{library, name("hipFree", "cuMemFree_v2")};
  Function<void*, unsigned char, size_t, void*> fill{library,
                                                     name("hipMemsetD8Async", "cuMemsetD8Async")};
  Function<void**, unsigned> create_stream{library,
                                           name("hipStreamCreateWithFlags", "cuStreamCreate")};
  Function<void*> destroy_stream{library, name("hipStreamDestroy", "cuStreamDestroy_v2")};
  Function<void*> synchronize{library, name("hipStreamSynchronize", "cuStreamSynchronize")};
  Function<void*, int> begin_capture{library,
                                     name("hipStreamBeginCapture", "cuStreamBeginCapture_v2")};
  Function<void*, void**> end_capture{library, name("hipStreamEndCapture", "cuStreamEndCapture")};
  Function<void**, void*, uint64_t> instantiate{
      library, name("hipGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags")};
  Function<void*, void*> replay{library, name("hipGraphLaunch", "cuGraphLaunch")};
  Function<void*> destroy_graph{library, name("hipGraphDestroy", "cuGraphDestroy")};
  Function<void*> destroy_replayable{library, name("hipGraphExecDestroy", "cuGraphExecDestroy")};
  Function<void**, unsigned> create_event{library,
                                          name("hipEventCreateWithFlags", "cuEventCreate")};
  Function<void*> destroy_event{library, name("hipEventDestroy", "cuEventDestroy_v2")};
  Function<void*, void*> record{library, name("hipEventRecord", "cuEventRecord")};
  Function<float*, void*, void*> elapsed_ms{library,
                                            name("hipEventElapsedTime", "cuEventElapsedTime")};
};

class GpuWorkbench final : public Workbench {
 public:
  GpuWorkbench(bool is_hip, int ordinal) : api_{is_hip} {
    call(api_.init, 0U);
    if (is_hip) {
      call(GpuApi::Function<int>(api_.library, "hipSetDevice"), ordinal);
    } else {
      void* context = nullptr;
      call(GpuApi::Function<void**, int>(api_.library, "cuDevicePrimaryCtxRetain"), &context,
           ordinal);
      call(GpuApi::Function<void*>(api_.library, "cuCtxSetCurrent"), context);
    }
    stream_ = create(api_.create_stream, api_.destroy_stream, 0U);
  }

  void* stream() const override { return stream_.get(); }

  DeviceMemory allocate(size_t bytes) override {
    try {
      return std::static_pointer_cast<std::byte>(
          create(api_.allocate, api_.free, std::max<size_t>(bytes, 1)));
    } catch (const Error& error) {
      refuse("cannot allocate {} bytes on the device ({}); use a smaller problem", bytes,
             error.what());
    }
  }

  DeviceMemory allocate_pinned(size_t bytes) override {
    return std::static_pointer_cast<std::byte>(create(
        GpuApi::Function<void**, size_t, unsigned>(api_.library,
                                                   api_.name("hipHostMalloc", "cuMemHostAlloc")),
        {api_.library, api_.name("hipHostFree", "cuMemFreeHost")}, std::max<size_t>(bytes, 1), 0U));
  }

  size_t free_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    call(GpuApi::Function<size_t*, size_t*>(api_.library,
                                            api_.name("hipMemGetInfo", "cuMemGetInfo_v2")),
         &free, &total);
    return free;
  }

  void fill(std::byte* device, uint8_t value, size_t bytes) override {
    if (bytes > 0) call(api_.fill, device, value, bytes, stream());
    synchronize();
  }

  void start_copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0 && api_.is_hip) {
      constexpr int kInferDirection = 4;
      call(GpuApi::Function<void*, const void*, size_t, int, void*>(api_.library, "hipMemcpyAsync"),
           to, from, bytes, kInferDirection, stream());
    } else if (bytes > 0) {
      call(GpuApi::Function<void*, const void*, size_t, void*>(api_.library, "cuMemcpyAsync"), to,
           from, bytes, stream());
    }
  }

  void synchronize() override { call(api_.synchronize, stream()); }

  // Four times the largest last-level cache: MI300X's 256 MiB, and H100's 50.
  size_t cache_clearing_bytes() const override { return size_t{api_.is_hip ? 1024U : 200U} << 20; }

  std::function<void()> capture(const std::function<void()>& enqueue) override {
    const Handle graph = record(enqueue);
    return [this, replayable =
                      create(api_.instantiate, api_.destroy_replayable, graph.get(), uint64_t{0})] {
      call(api_.replay, replayable.get(), stream());
    };
  }

  std::vector<double> time_graph(const std::function<void()>& enqueue, int replays) override {
    const std::function<void()> replay = capture(enqueue);
    std::vector<Handle> events;
    for (int i = 0; i <= replays; ++i)
      events.push_back(create(api_.create_event, api_.destroy_event, 0U));
    // The replay before the first event warms up, and keeps the device busy while the rest queue.
    for (const Handle& event : events) {
      replay();
      call(api_.record, event.get(), stream());
    }
    synchronize();
    std::vector<double> times;
    for (int i = 0; i < replays; ++i) {
      float milliseconds = 0;
      call(api_.elapsed_ms, &milliseconds, events[i].get(), events[i + 1].get());
      times.push_back(1000.0 * milliseconds);
    }
    return times;
  }

 private:
  using Handle = std::shared_ptr<void>;

  std::string name_of(int status) const {
    if (api_.is_hip) return api_.library.required<const char*(int)>("hipGetErrorName")(status);
    const char* name = nullptr;
    api_.library.required<int(int, const char**)>("cuGetErrorName")(status, &name);
    return name != nullptr ? name : std::to_string(status);
  }

  template <class Function, class... Arguments>
  void call(const Function& function, Arguments... arguments) const {
    if (const int status = function(arguments...); status != 0) {
      throw Error(PYHIP_AOT_DRIVER_ERROR,
                  sprint("{} failed with {}", function.name(), name_of(status)));
    }
  }

  template <class Create, class... Arguments>
  Handle create(const Create& make, GpuApi::Function<void*> destroy, Arguments... arguments) const {
    void* handle = nullptr;
    call(make, &handle, arguments...);
    return {handle, destroy};
  }

  Handle record(const std::function<void()>& enqueue) {
    constexpr int kGlobalMode = 0;
    void* graph = nullptr;
    call(api_.begin_capture, stream(), kGlobalMode);
    try {
      enqueue();
    } catch (...) {
      if (api_.end_capture(stream(), &graph) == 0) api_.destroy_graph(graph);
      throw;
    }
    call(api_.end_capture, stream(), &graph);
    return {graph, api_.destroy_graph};
  }

  GpuApi api_;
  Handle stream_;
};

}  // namespace

std::unique_ptr<Workbench> Workbench::open(const std::string& device) {
  if (is_simulator(device)) return std::make_unique<HostWorkbench>();
  const std::optional<int64_t> ordinal = parse_integer(device.substr(device.find(':') + 1));
  if (!ordinal) refuse("{} cannot run kernels; write hip:N, cuda:N or sim:TARGET", device);
  return std::make_unique<GpuWorkbench>(device.starts_with("hip:"), static_cast<int>(*ordinal));
}

}  // namespace pyhip_aot::tools
