#include "inference/checkpoint.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "tools/model/json.h"
#include "tools/support/text.h"

namespace pyhip_aot::inference {

using namespace tools;

struct TensorFile {
  explicit TensorFile(const fs::path& path)
      : name(shown(path)), descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor < 0) refuse("cannot read {}: {}", name, std::generic_category().message(errno));
  }
  TensorFile(const TensorFile&) = delete;
  TensorFile& operator=(const TensorFile&) = delete;
  ~TensorFile() { close(descriptor); }

  void read(int64_t offset, std::span<std::byte> into) const {
    while (!into.empty()) {
      const ssize_t count = pread(descriptor, into.data(), into.size(), offset);
      if (count < 0) refuse("cannot read {}: {}", name, std::generic_category().message(errno));
      if (count == 0) refuse("{} is truncated; download it again", name);
      into = into.subspan(count);
      offset += count;
    }
  }

  std::string name;
  int descriptor;
};

namespace {

const std::map<std::string, std::string> kStoredDtypes = {
    {"BF16", "bf16"}, {"F16", "fp16"}, {"F32", "f32"},        {"U8", "u8"},
    {"I8", "i8"},     {"I32", "i32"},  {"F8_E4M3", "e4m3fn"}, {"F8_E4M3FNUZ", "e4m3fnuz"},
    {"F8_E8M0", "u8"}};

std::set<fs::path> tensor_files(const fs::path& folder) {
  if (fs::exists(folder / "model.safetensors")) return {folder / "model.safetensors"};
  std::set<fs::path> files;
  if (const fs::path index = folder / "model.safetensors.index.json"; fs::exists(index)) {
    const ConfigJson whole = parse_config_json(read_text_file(index), shown(index));
    for (const ConfigJson& name : first_of(whole, {"weight_map"})) {
      if (!name.is_string()) refuse("{} has {} for a file's name", shown(index), name.dump());
      files.insert(folder / name.get<std::string>());
    }
  } else {
    for (const fs::path& file : fs::directory_iterator(folder)) {
      if (file.extension() == ".safetensors") files.insert(file);
    }
  }
  if (files.empty())
    refuse("{} has no .safetensors file, and no other format is read", shown(folder));
  return files;
}

std::string name_in_text_model(const std::string& name) {
  for (const auto& [outer, own] : {std::pair<std::string_view, const char*>{"language_model.", ""},
                                   {"model.language_model.", "model."}}) {
    if (name.starts_with(outer)) return own + name.substr(outer.size());
  }
  return name;
}

std::string spelt(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return sprint("[{}]", join(sizes));
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

void StoredTensor::read(int64_t first_byte, std::span<std::byte> into) const {
  file->read(offset + first_byte, into);
}

Bytes StoredTensor::read() const {
  Bytes all(bytes);
  read(0, all);
  return all;
}

Checkpoint::Checkpoint(const fs::path& folder) : folder_(folder) {
  for (const fs::path& path : tensor_files(folder)) {
    try {
      read_header(path);
    } catch (const ConfigJson::exception& error) {
      refuse("{} has a damaged header: {}", shown(path), error.what());
    }
  }
}

void Checkpoint::read_header(const fs::path& path) {
  constexpr uint64_t kLargestHeader = 100'000'000;  // as the format says
  const auto file = std::make_shared<const TensorFile>(path);
  uint64_t length = 0;
  file->read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > kLargestHeader)
    refuse("{} is no safetensors file; if git made it, run git lfs pull", file->name);
  std::string text(length, ' ');
  file->read(sizeof(length), std::as_writable_bytes(std::span(text)));
  const auto data_start = static_cast<int64_t>(sizeof(length) + length);
  const int64_t data_bytes = static_cast<int64_t>(fs::file_size(path)) - data_start;

  const ConfigJson header = parse_config_json(text, file->name + "'s header");
  for (const auto& item : header.items()) {
    if (item.key() == "__metadata__") continue;
    const auto [begin, end] = item.value().at("data_offsets").get<std::array<int64_t, 2>>();
    if (end > data_bytes) {
      refuse("{} is truncated: {} needs {} more bytes; download it again", file->name, item.key(),
             end - data_bytes);
    }
    const auto [place, is_new] = tensors_.try_emplace(name_in_text_model(item.key()));
    StoredTensor& tensor = place->second;
    if (!is_new) refuse("{} is in both {} and {}", item.key(), tensor.file->name, file->name);
    tensor.name = item.key();
    tensor.dtype = item.value().at("dtype");
    tensor.shape = item.value().at("shape").get<Shape>();
    bool fits = begin >= 0 && begin <= end;
    if (fits && kStoredDtypes.contains(tensor.dtype)) {
      tensor.dtype = kStoredDtypes.at(tensor.dtype);
      int64_t bytes = element_bytes(tensor.dtype);
      for (const int64_t size : tensor.shape) fits &= !__builtin_mul_overflow(bytes, size, &bytes);
      fits &= bytes == end - begin;
    }
    if (!fits)
      refuse("{} has a damaged header: {}'s bytes do not fit its shape", file->name, item.key());
    tensor.file = file;
    tensor.offset = data_start + begin;
    tensor.bytes = end - begin;
  }
}

const StoredTensor& Checkpoint::take(const std::vector<std::string>& names,
                                     const std::vector<Shape>& shapes,
                                     const std::vector<std::string>& dtypes) const {
  const auto name = std::ranges::find_if(names, [&](const std::string& each) { return has(each); });
  if (name == names.end()) refuse("{} has no tensor {}", shown(folder_), join(names, " or "));
  const StoredTensor& tensor = tensors_.at(*name);
  if (!contains(dtypes, tensor.dtype)) {
    refuse("{} in {} is {}, where config.json asks for {}", tensor.name, tensor.file->name,
           tensor.dtype, join(dtypes, " or "));
  }
  if (std::ranges::none_of(
          shapes, [&](auto& shape) { return squeezed(shape) == squeezed(tensor.shape); })) {
    refuse("{} in {} has the shape {}, where config.json asks for {}", tensor.name,
           tensor.file->name, spelt(tensor.shape), spelt(shapes[0]));
  }
  tensor.is_used = true;
  return tensor;
}

}  // namespace pyhip_aot::inference
