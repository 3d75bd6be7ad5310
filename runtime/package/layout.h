// The fixed bytes of a package, shared by its reader and its writer. See docs/package-format.md.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace pyhip_aot::runtime {

static_assert(std::endian::native == std::endian::little, "packages are little-endian");

using Bytes = std::span<const std::byte>;

inline constexpr std::array<char, 8> kMagic = {'P', 'Y', 'H', 'I', 'P', 'A', 'O', 'T'};
inline constexpr uint32_t kFormatVersion = 1;
inline constexpr uint64_t kPackageAlignment = 8;
inline constexpr uint32_t kMaxFrameBytes = 1U << 30;
// Of a section, and of its configurations too. FlatBuffers verifies at most a million tables.
inline constexpr uint32_t kMaxKernels = 1U << 18;
inline constexpr uint32_t kMaxArgumentBytes = 4096;
inline constexpr uint32_t kTensorMapBytes = 128;
inline constexpr uint32_t kMaxTensorMaps = kMaxArgumentBytes / kTensorMapBytes;
inline constexpr uint32_t kMaxSteps = 32;

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t directory_bytes;
  uint64_t file_bytes;
  uint64_t checksum;  // of the fields above and the directory
};
static_assert(sizeof(Header) == 32);

constexpr uint64_t round_up(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

uint64_t checksum(Bytes bytes, uint64_t seed = 0);

inline uint64_t header_checksum(const Header& header, Bytes directory) {
  const Bytes fields = std::as_bytes(std::span(&header, 1)).first(offsetof(Header, checksum));
  return checksum(directory, checksum(fields));
}

}  // namespace pyhip_aot::runtime
