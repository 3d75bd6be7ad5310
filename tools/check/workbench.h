// What running a kernel takes beyond the runtime: device memory, a stream, and a clock.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace pyhip_aot::tools {

using DeviceMemory = std::shared_ptr<std::byte>;  // 256-byte aligned

class Workbench {
 public:
  // `device` is "hip:N", "cuda:N" or "sim:TARGET". It becomes this thread's current device.
  static std::unique_ptr<Workbench> open(const std::string& device);

  virtual ~Workbench() = default;

  virtual void* stream() const = 0;
  virtual DeviceMemory allocate(size_t bytes) = 0;
  virtual DeviceMemory allocate_pinned(size_t bytes) = 0;  // on the host
  virtual size_t free_bytes() const = 0;

  // In any direction. Host memory must be pinned, and is in use until the stream has caught up.
  virtual void start_copy(void* to, const void* from, size_t bytes) = 0;

  // These follow what is on the stream, and have finished when they return.
  virtual void fill(std::byte* device, uint8_t value, size_t bytes) = 0;
  virtual void synchronize() = 0;
  void copy(void* to, const void* from, size_t bytes) {
    start_copy(to, from, bytes);
    synchronize();
  }

  // Each call of the result puts on the stream what `enqueue` does.
  virtual std::function<void()> capture(const std::function<void()>& enqueue) = 0;

  // How much other data must be read before nothing of a tensor is left in any cache.
  virtual size_t cache_clearing_bytes() const = 0;

  // Captures what `enqueue` puts on the stream, and gives the microseconds of each replay.
  virtual std::vector<double> time_graph(const std::function<void()>& enqueue, int replays) = 0;
};

inline bool is_simulator(const std::string& device) { return device.starts_with("sim:"); }

}  // namespace pyhip_aot::tools
