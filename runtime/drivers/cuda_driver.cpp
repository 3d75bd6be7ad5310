// NVIDIA GPUs, through the CUDA driver API. No CUDA header is needed: the few layouts are here.
#include <array>
#include <atomic>
#include <bit>

#include "runtime/drivers/gpu_drivers.h"
#include "runtime/drivers/library.h"
#include "runtime/once.h"

namespace pyhip_aot::runtime {
namespace {

constexpr int kErrorNoDevice = 100;
constexpr int kDeviceCuCount = 16;
constexpr int kDeviceMajor = 75;
constexpr int kDeviceMinor = 76;
constexpr int kFunctionMaxDynamicShared = 8;
constexpr int kFunctionLargeClusters = 14;
constexpr int kLaunchCluster = 4;
constexpr int kLaunchOverlapsPrevious = 6;
constexpr int kResourceSms = 1;
constexpr int kPortableCluster = 8;
constexpr int kFirstDriverToLoadInCapture = 12030;
constexpr int kLastDriverToOverreadSmallTensors = 13010;

// From Blackwell on, bit 85 of a tensor map lets TMA form addresses as if its tensor spanned 128
// KiB. Older drivers set it for smaller ones too, and CUTLASS clears it.
constexpr size_t kLargeTensorByte = 85 / 8;
constexpr std::byte kLargeTensorBit{1 << 85 % 8};

bool is_under_128_kib(const TensorMapRequest& request) {
  double bytes = static_cast<double>(request.shape[0]) * request.element_bytes;
  for (uint32_t axis = 1; axis < request.rank; ++axis) {
    bytes += static_cast<double>(request.shape[axis] - 1) *
             static_cast<double>(request.stride_bytes[axis - 1]);
  }
  return bytes < 128 * 1024;
}

struct LaunchAttribute {  // CUlaunchAttribute
  int id;
  alignas(8) std::array<uint32_t, 16> value;
};

struct LaunchConfig {  // CUlaunchConfig
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t dynamic_shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  uint32_t attribute_count;
};

struct SmResource {  // CUdevResource
  int type;
  std::array<std::byte, 92> padding;
  uint32_t count;
  uint32_t least_partition;
  uint32_t coscheduled;  // SMs that are sure to lie in one group; 0 from a driver before CUDA 13
  std::array<std::byte, 36> more;
};

struct CudaApi {
  template <class... Arguments>
  using Function = DriverFunction<Arguments...>;

  Library library = Library::cuda();
  Function<int, const char**> error_name{library, "cuGetErrorName"};
  Function<unsigned> init{library, "cuInit"};
  Function<int*> driver_version{library, "cuDriverGetVersion"};
  Function<int*> device_count{library, "cuDeviceGetCount"};
  Function<int*, int> device{library, "cuDeviceGet"};
  Function<char*, int, int> device_name{library, "cuDeviceGetName"};
  Function<int*, int, int> attribute{library, "cuDeviceGetAttribute"};
  Function<void**, int> retain_primary{library, "cuDevicePrimaryCtxRetain"};
  Function<int> release_primary{library, "cuDevicePrimaryCtxRelease_v2"};
  Function<void**> current_context{library, "cuCtxGetCurrent"};
  Function<int*> context_device{library, "cuCtxGetDevice"};
  Function<void*, uint64_t*> context_id{library, "cuCtxGetId"};
  Function<void*> push_context{library, "cuCtxPushCurrent_v2"};
  Function<void**> pop_context{library, "cuCtxPopCurrent_v2"};
  Function<int*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};
  Function<void*, int*> is_capturing{library, "cuStreamIsCapturing"};
  Function<void**, const void*> load_module{library, "cuModuleLoadData"};
  Function<void*> unload_module{library, "cuModuleUnload"};
  Function<void**, void*, const char*> get_function{library, "cuModuleGetFunction"};
  Function<void*, int, int> set_function_attribute{library, "cuFuncSetAttribute"};
  Function<void*, unsigned char, size_t, void*> memset{library, "cuMemsetD8Async"};
  Function<const LaunchConfig*, void*, void**, void**> launch{library, "cuLaunchKernelEx"};
  Function<void*, int, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*,
           const uint32_t*, int, int, int, int>
      encode_tensor_map{library, "cuTensorMapEncodeTiled"};
  Function<void*, void*> move_tensor_map{library, "cuTensorMapReplaceAddress"};
  // From CUDA 12.4, as are green contexts.
  int (*context_resource)(void*, SmResource*, int) =
      library.optional<int(void*, SmResource*, int)>("cuCtxGetDevResource");
};

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(int ordinal) : ordinal_(ordinal) {
    int count = 0;
    int status = cuda_.init(0);
    if (status == 0) status = cuda_.device_count(&count);
    if (status != 0 || ordinal >= count) {
      fail(PYHIP_AOT_MISSING_DRIVER, "there is no cuda:", ordinal, ": CUDA finds ", count,
           " devices (", name_of(status != 0 ? status : kErrorNoDevice),
           "); check `nvidia-smi` and CUDA_VISIBLE_DEVICES");
    }
    call(cuda_.device, &device_, ordinal);
    std::array<char, 256> name = {};
    call(cuda_.device_name, name.data(), static_cast<int>(name.size() - 1), device_);
    call(cuda_.driver_version, &version_);
    info_ = {.name = name.data(),
             .target_id = concat("sm_", attribute(kDeviceMajor), attribute(kDeviceMinor)),
             .driver = concat("CUDA driver ", version_ / 1000, ".", version_ / 10 % 100),
             .cus = attribute(kDeviceCuCount)};
    if (info_.name.find("MIG") != std::string::npos) info_.largest_cluster = kPortableCluster;
    may_overread_ = attribute(kDeviceMajor) >= 10 && version_ <= kLastDriverToOverreadSmallTensors;
    keep_to_green_context();
  }
  CudaDriver(const CudaDriver&) = delete;
  CudaDriver& operator=(const CudaDriver&) = delete;
  ~CudaDriver() override {
    if (primary_.made() != nullptr) cuda_.release_primary(device_);
  }

  const DeviceInfo& info() const override { return info_; }

  Context enter() override {
    Context context;
    call(cuda_.current_context, &context.handle);
    // A handle may be used again after a device reset, but an id never is.
    if (context.handle != nullptr) {
      call(cuda_.context_id, context.handle, &context.id);
      if (context.id == known_context_.load(std::memory_order_relaxed)) return context;
      int current_device = -1;
      call(cuda_.context_device, &current_device);
      if (current_device == device_) {
        known_context_.store(context.id, std::memory_order_relaxed);
        return context;
      }
    }
    context.handle = primary_context();
    call(cuda_.context_id, context.handle, &context.id);
    call(cuda_.push_context, context.handle);
    context.restore = 0;
    return context;
  }

  void leave(const Context& /*context*/) override {
    if (const int status = pop_context(); status != 0) {
      fail(PYHIP_AOT_DRIVER_ERROR, "cannot switch back to the caller's context (", name_of(status),
           "), so one of cuda:", ordinal_, " is still current; what was launched stays enqueued");
    }
  }

  LoadedKernel load(const KernelImage& image, void* stream) override {
    int capturing = 0;
    if (version_ < kFirstDriverToLoadInCapture && stream != nullptr) {
      call(cuda_.is_capturing, stream, &capturing);
    }
    if (capturing != 0) {
      fail(PYHIP_AOT_NEEDS_PRELOAD, info_.driver, " cannot load ", image.symbol,
           " while a graph is captured; call pyhip_aot_preload before the capture");
    }
    const RelaxedCapture relaxed(cuda_.exchange_capture_mode);
    LoadedKernel kernel;
    int status = cuda_.load_module(&kernel.module, image.code.data());
    if (status == 0) {
      status = prepare_function(image, kernel);
      if (status == 0) return kernel;
      cuda_.unload_module(kernel.module);
    }
    fail(PYHIP_AOT_DRIVER_ERROR, info_.driver, " refuses ", image.symbol, " (", name_of(status),
         "), built by ", image.compiler,
         "; upgrade the driver, or rebuild with an nvcc as old as it");
  }

  void unload(const LoadedKernel& kernel, const Context& context) noexcept override {
    // After a device reset the module has gone with its context.
    uint64_t id = 0;
    if (cuda_.context_id(context.handle, &id) != 0 || id != context.id) return;
    if (cuda_.push_context(context.handle) != 0) return;
    const RelaxedCapture relaxed(cuda_.exchange_capture_mode);
    cuda_.unload_module(kernel.module);
    pop_context();
  }

  void launch(const KernelLaunch& launch, void* stream) override {
    std::array<LaunchAttribute, 2> attributes;  // NOLINT(*-member-init)
    uint32_t count = 0;
    const auto [x, y, z] = launch.cluster;
    const bool is_clustered = x * y * z > 1;
    if (is_clustered) attributes[count++] = {kLaunchCluster, {x, y, z}};
    if (launch.overlaps_previous) attributes[count++] = {kLaunchOverlapsPrevious, {1}};
    const LaunchConfig config = {launch.grid, {launch.threads, 1, 1}, launch.dynamic_shared_bytes,
                                 stream,      attributes.data(),      count};
    std::array<void*, kMaxParameters> parameters;  // NOLINT(*-member-init)
    parameters[0] = launch.arguments.data();
    for (size_t i = 0; i < launch.parameter_offsets.size(); ++i) {
      parameters[i] = launch.arguments.data() + launch.parameter_offsets[i];
    }
    if (const int status = cuda_.launch(&config, launch.function, parameters.data(), nullptr);
        status != 0) {
      fail(PYHIP_AOT_DRIVER_ERROR, "CUDA cannot launch ", launch.symbol, " (", name_of(status),
           "); check that the stream belongs to the current context, on cuda:", ordinal_,
           is_clustered ? ", and open the device while any green context is current" : "");
    }
  }

  void fill(void* address, uint8_t value, uint64_t bytes, void* stream) override {
    call(cuda_.memset, address, value, bytes, stream);
  }

  void encode_tensor_map(const TensorMapRequest& request, std::byte* map) override {
    // Copies move bits, so the unsigned type of each width serves: UINT8, UINT16, UINT32, UINT64.
    const int type = request.element_bytes == 8 ? 4 : std::countr_zero(request.element_bytes);
    const int swizzle =
        request.swizzle_bytes == 0 ? 0 : std::countr_zero(request.swizzle_bytes / 16);
    const int promotion =
        request.l2_promotion_bytes == 0 ? 0 : std::countr_zero(request.l2_promotion_bytes / 32);
    static constexpr std::array<uint32_t, 5> kUnitSteps = {1, 1, 1, 1, 1};
    call(cuda_.encode_tensor_map, map, type, request.rank, request.base, request.shape.data(),
         request.stride_bytes.data(), request.box.data(), kUnitSteps.data(), /*interleave=*/0,
         swizzle, promotion, /*fill with zeros=*/0);
    if (may_overread_ && is_under_128_kib(request)) map[kLargeTensorByte] &= ~kLargeTensorBit;
  }

  void move_tensor_map(void* base, std::byte* map) override {
    const std::byte kept = map[kLargeTensorByte] | ~kLargeTensorBit;
    call(cuda_.move_tensor_map, map, base);
    if (may_overread_) map[kLargeTensorByte] &= kept;
  }

 private:
  const char* name_of(int status) const {
    const char* name = nullptr;
    cuda_.error_name(status, &name);
    return name != nullptr ? name : "an unknown error";
  }

  template <class Function, class... Arguments>
  void call(const Function& function, Arguments... arguments) const {
    if (const int status = function(arguments...); status != 0) {
      fail(PYHIP_AOT_DRIVER_ERROR, function.name(), " failed on cuda:", ordinal_, " with ",
           name_of(status));
    }
  }

  int attribute(int which) const {
    int value = 0;
    call(cuda_.attribute, &value, which, device_);
    return value;
  }

  // A green context has some of the device's SMs, in groups that a cluster cannot straddle.
  void keep_to_green_context() {
    void* context = nullptr;
    call(cuda_.current_context, &context);
    if (context == nullptr || cuda_.context_resource == nullptr) return;
    int current_device = -1;
    call(cuda_.context_device, &current_device);
    SmResource sms = {};
    if (current_device != device_ || cuda_.context_resource(context, &sms, kResourceSms) != 0 ||
        std::cmp_greater_equal(sms.count, info_.cus)) {
      return;
    }
    info_.cus = static_cast<int>(sms.count);
    const bool is_in_whole_groups = sms.count % kPortableCluster == 0;
    const int assumed = is_in_whole_groups ? kPortableCluster : 2;
    info_.largest_cluster = sms.coscheduled != 0 ? static_cast<int>(sms.coscheduled) : assumed;
  }

  int pop_context() const {
    void* popped = nullptr;
    return cuda_.pop_context(&popped);
  }

  // Retained only when needed, since that makes a context for callers who have their own.
  void* primary_context() {
    return primary_.get([&] {
      auto context = std::make_unique<void*>();
      call(cuda_.retain_primary, context.get(), device_);
      return context;
    });
  }

  int prepare_function(const KernelImage& image, LoadedKernel& kernel) const {
    int status = cuda_.get_function(&kernel.function, kernel.module, image.symbol);
    if (status != 0) return status;
    status = cuda_.set_function_attribute(kernel.function, kFunctionMaxDynamicShared,
                                          static_cast<int>(image.dynamic_shared_bytes));
    if (status != 0) return status;
    return cuda_.set_function_attribute(kernel.function, kFunctionLargeClusters, 1);
  }

  CudaApi cuda_;
  int ordinal_;
  int device_ = 0;
  int version_ = 0;
  bool may_overread_ = false;
  DeviceInfo info_;
  std::atomic<uint64_t> known_context_ = UINT64_MAX;  // the id of one that is on this device
  Once<void*> primary_;
};

}  // namespace

std::unique_ptr<Driver> open_cuda(int ordinal) { return std::make_unique<CudaDriver>(ordinal); }

}  // namespace pyhip_aot::runtime
