#include "tools/check/npy.h"

#include <algorithm>
#include <map>

#include "runtime/package/layout.h"
#include "tools/package/elf_file.h"

namespace pyhip_aot::tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxRank = 32;

// What follows 'key': in the header, up to `end`.
std::string_view value_of(std::string_view header, std::string_view key, char start, char end) {
  const size_t at = header.find(sprint("'{}':", key));
  const size_t first = at == header.npos ? at : header.find(start, at + key.size() + 2);
  const size_t last = first == header.npos ? first : header.find(end, first + 1);
  if (last == header.npos) refuse("its header has no {}", key);
  return header.substr(first + 1, last - first - 1);
}

std::string from_column_major(std::string_view data, const std::vector<int64_t>& shape,
                              size_t width) {
  std::string result(data.size(), '\0');
  for (size_t element = 0; element < data.size() / width; ++element) {
    size_t place = 0;
    size_t rest = element;
    for (const int64_t extent : shape) {
      place = (place * extent) + (rest % extent);
      rest /= extent;
    }
    data.copy(&result[place * width], width, element * width);
  }
  return result;
}

}  // namespace

NpyArray parse_npy(std::string_view file) {
  if (!file.starts_with(kMagic)) refuse("it is not a .npy file; write it with numpy.save");
  const bool is_version_1 = read_at<uint8_t>(file, kMagic.size()) == 1;
  const size_t header_start = is_version_1 ? 10 : 12;
  const std::string_view header = slice_of(
      file, header_start, is_version_1 ? read_at<uint16_t>(file, 8) : read_at<uint32_t>(file, 8));
  const std::string_view descriptor = value_of(header, "descr", '\'', '\'');
  const int64_t width =
      descriptor.size() == 3 ? parse_integer(descriptor.substr(2)).value_or(0) : 0;
  if (width < 1) refuse("its elements ({}) are not plain numbers", descriptor);

  NpyArray array = {std::string(descriptor.substr(1)),
                    {},
                    std::string(file.substr(header_start + header.size()))};
  int64_t bytes = width;
  for (const std::string& word : split(value_of(header, "shape", '(', ')'), ", L")) {
    array.shape.push_back(parse_integer(word).value_or(-1));
    if (array.shape.back() < 0 || array.shape.size() > kMaxRank ||
        __builtin_mul_overflow(bytes, array.shape.back(), &bytes)) {
      refuse("its shape is malformed");
    }
  }
  if (bytes != std::ssize(array.data)) {
    refuse("it is truncated or too long: its shape needs {} bytes, and it has {}", bytes,
           array.data.size());
  }
  for (auto at = array.data.begin(); descriptor[0] == '>' && at != array.data.end(); at += width) {
    std::reverse(at, at + width);
  }
  if (trim(value_of(header, "fortran_order", ':', ',')) == "True") {
    array.data = from_column_major(array.data, array.shape, width);
  }
  return array;
}

std::string to_npy(const NpyArray& array) {
  std::string shape;
  for (const int64_t extent : array.shape) shape += sprint("{},", extent);
  std::string header =
      sprint("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", array.type, shape);
  constexpr size_t kPrefixBytes = 10;
  header.resize(runtime::round_up(kPrefixBytes + header.size() + 1, 64) - kPrefixBytes, ' ');
  header.back() = '\n';
  const std::string version_and_size = {1, 0, static_cast<char>(header.size() % 256),
                                        static_cast<char>(header.size() / 256)};
  return std::string(kMagic) + version_and_size + header + array.data;
}

std::string npy_type_for(std::string_view dtype) {
  static const std::map<std::string_view, std::string> kTypes = {
      {"bf16", "u2"}, {"fp16", "f2"}, {"f32", "f4"}, {"i8", "i1"}, {"i32", "i4"}, {"i64", "i8"}};
  return kTypes.contains(dtype) ? kTypes.at(dtype) : "u1";
}

std::string numpy_name(std::string_view type) {
  static const std::map<char, std::string_view> kKinds = {
      {'u', "uint"}, {'i', "int"}, {'f', "float"}};
  if (!kKinds.contains(type[0])) return std::string(type);
  return sprint("{}{}", kKinds.at(type[0]), 8 * (type[1] - '0'));
}

}  // namespace pyhip_aot::tools
