// Memory, a stream and a graph. A server has these from its HIP or CUDA runtime; this finds the
// driver with dlopen, so that one program serves both vendors and the simulator.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace decoder {

class Gpu {
 public:
  // "hip:N", "cuda:N" or "sim:TARGET".
  explicit Gpu(const std::string& device);

  void* stream() const { return stream_.get(); }

  // It lasts as long as this does.
  void* allocate(size_t bytes);
  // In either direction, after all that the stream holds.
  void copy(void* to, const void* from, size_t bytes) const;
  void synchronize() const;

  // What `enqueue` puts on the stream, to be run at each call of the result.
  std::function<void()> capture(const std::function<void()>& enqueue);

 private:
  using Handle = std::shared_ptr<void>;

  template <class... Arguments>
  void call(const char* hip, const char* cuda, Arguments... arguments) const;
  Handle owning(void* handle, const char* hip_destroy, const char* cuda_destroy) const;
  void* find(const char* hip, const char* cuda) const;

  bool is_hip_;
  void* driver_ = nullptr;  // null for the simulator, whose memory is the host's
  Handle stream_;
  std::vector<Handle> allocations_;
};

}  // namespace decoder
