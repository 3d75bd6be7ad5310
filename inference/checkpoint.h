// The tensors of a folder's .safetensors files.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "inference/numbers.h"
#include "tools/support/files.h"

namespace pyhip_aot::inference {

namespace fs = std::filesystem;

using Shape = std::vector<int64_t>;

struct TensorFile;

// Any thread may read it.
struct StoredTensor {
  std::string name;
  std::string dtype;  // by the ops' name, where they have it
  Shape shape;
  std::shared_ptr<const TensorFile> file;
  int64_t offset = 0;
  int64_t bytes = 0;
  mutable std::atomic<bool> is_used = false;

  int64_t count() const { return bytes / element_bytes(dtype); }
  void read(int64_t first_byte, std::span<std::byte> into) const;
  Bytes read() const;
  std::vector<float> reals() const { return decoded(read(), dtype); }
};

class Checkpoint {
 public:
  // Reads the headers, and refuses a file that is shorter than its header says.
  explicit Checkpoint(const fs::path& folder);

  // A text model inside a larger one has the names that it would have alone.
  const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }
  bool has(const std::string& name) const { return tensors_.contains(name); }

  // The first of `names` that is there, which counts as used. Refuses another shape, though axes
  // of 1 may differ, or a dtype that is not among `dtypes`.
  const StoredTensor& take(const std::vector<std::string>& names, const std::vector<Shape>& shapes,
                           const std::vector<std::string>& dtypes) const;
  const StoredTensor& take_reals(const std::string& name, const Shape& shape) const {
    return take({name}, {shape}, {"bf16", "fp16", "f32"});
  }

 private:
  void read_header(const fs::path& path);

  fs::path folder_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace pyhip_aot::inference
