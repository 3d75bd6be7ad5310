#include "simulator/blackwell/tensor_core.h"

#include <cmath>
#include <cstring>

#include "simulator/blackwell/descriptors.h"
#include "simulator/formats.h"
#include "simulator/hopper/shared_operand.h"

namespace pyhip_aot::simulator::blackwell {
namespace {

constexpr int kWidest = 256, kDeepest = 64;

// Calls set(k, value) for the value, or the two of FP4, that is the index-th of `bytes`.
template <class Set>
void decode(Encoding encoding, const std::byte* bytes, int index, int k, const Set& set) {
  if (encoding == Encoding::kE4m3)
    return set(k, e4m3_value(static_cast<uint8_t>(bytes[index]), false));
  if (encoding == Encoding::kE2m1) {
    set(2 * k, e2m1_value(static_cast<unsigned>(bytes[index])));
    return set(2 * k + 1, e2m1_value(static_cast<unsigned>(bytes[index] >> 4)));
  }
  uint16_t bits = 0;
  std::memcpy(&bits, bytes + 2 * index, sizeof(bits));
  set(k, encoding == Encoding::kBf16 ? bf16_value(bits) : fp16_value(bits));
}

// Calls set(row, k, value).
template <class Set>
void read_shared(const Member& block, uint64_t descriptor, const Form& form, const Form::Side& side,
                 int rows, const Set& set) {
  check_shared_descriptor(descriptor);
  hopper::SharedOperand{descriptor, side.is_transposed, form.depth == 16 ? 2 : 1}.for_each_value(
      0, rows, block.chunk_at, [&](int row, int k, const std::byte* bytes, int index) {
        decode(side.encoding, bytes, index, k, [&](int at, float value) { set(row, at, value); });
      });
}

// A row is a lane, with its values packed in eight columns.
template <class Set>
void read_stored(TensorMemory& memory, uint32_t address, const Form& form, const Access& access,
                 const Set& set) {
  if (form.depth != 16 || form.left.is_transposed)
    fault("wrong descriptor: a left operand in tensor memory has 16 bits, and is not transposed");
  const Region region = Region::at(address, kLanes, 8);
  memory.read(region, access);
  for (int row = 0; row < kLanes; ++row) {
    const auto* bytes = reinterpret_cast<const std::byte*>(memory.words(row, region.column));
    for (int k = 0; k < form.depth; ++k)
      decode(form.left.encoding, bytes, k, k, [&](int at, float value) { set(row, at, value); });
  }
}

// Row r has a word in lane r % 32 of column r / 32. NVFP4's scales have no sign.
std::vector<double> read_scales(TensorMemory& memory, uint32_t address, const Form& form,
                                const Form::Side& side, int rows, const Access& access) {
  if (form.scales == 0) return {};
  const Region region = Region::at(address, kLanes, (rows + 31) / 32);
  memory.read(region, access);
  std::vector<double> scales;
  for (int part = 0; part < form.scales; ++part) {
    for (int row = 0; row < rows; ++row) {
      const auto byte = static_cast<uint8_t>(*memory.words(row % 32, region.column + row / 32) >>
                                             8 * (side.first_scale + part));
      scales.push_back(form.has_e8m0 ? e8m0_value(byte)
                       : byte < 0x80 ? e4m3_value(byte, false)
                                     : NAN);
    }
  }
  return scales;
}

void add_row(const Form& form, int row, const float* left, const float* right,
             std::span<const double> left_scales, std::span<const double> right_scales,
             float* sums) {
  const int parts = std::max(form.scales, 1), depth = form.depth / parts;
  for (int part = 0; part < parts; ++part) {
    for (int first = 0; first < form.width; first += 8) {
      const std::array products = row_times_eight_columns(
          left + part * depth, right + part * depth * kWidest + first, kWidest, depth);
      for (int i = 0; i < 8; ++i) {
        sums[first + i] += form.scales == 0
                               ? products[i]
                               : static_cast<float>(products[i] * left_scales[part * kLanes + row] *
                                                    right_scales[part * form.width + first + i]);
      }
    }
  }
}

}  // namespace

void multiply(const sim_abi::TensorInstruction& instruction, std::span<const Member> group,
              const Access& access) {
  const sim_abi::TensorProduct& product = instruction.product;
  const Form form =
      read_instruction_descriptor(product.kind, product.descriptor, instruction.group);
  const int share = form.width / instruction.group;
  std::vector<float> right(form.depth * kWidest), left(kLanes * kDeepest);
  for (int rank = 0; rank < instruction.group; ++rank) {
    read_shared(
        group[rank], product.right, form, form.right, share,
        [&](int row, int k, float value) { right[k * kWidest + rank * share + row] = value; });
  }

  for (const Member& block : group) {
    TensorMemory& memory = *block.memory;
    const auto set_left = [&](int row, int k, float value) { left[row * kDeepest + k] = value; };
    if (product.has_stored_left) {
      read_stored(memory, static_cast<uint32_t>(product.left), form, access, set_left);
    } else {
      read_shared(block, product.left, form, form.left, kLanes, set_left);
    }
    const auto of_left = read_scales(memory, product.left_scales, form, form.left, kLanes, access);
    const auto of_right =
        read_scales(memory, product.right_scales, form, form.right, form.width, access);

    const Region region = Region::at(instruction.address, kLanes, form.width);
    if (product.add) memory.read(region, access);
    memory.write(region, access);
    for (int row = 0; row < kLanes; ++row) {
      std::array<float, kWidest> sums = {};
      uint32_t* words = memory.words(row, region.column);
      if (product.add) std::memcpy(sums.data(), words, form.width * sizeof(float));
      add_row(form, row, &left[row * kDeepest], right.data(), of_left, of_right, sums.data());
      std::memcpy(words, sums.data(), form.width * sizeof(float));
    }
  }
}

// 32 rows of 16 bytes.
void copy_to_each_quarter(const sim_abi::TensorInstruction& instruction, const Member& block,
                          const Access& access) {
  check_shared_descriptor(instruction.source);
  if (instruction.source >> 62 != 0) fault("the simulator copies only what is not swizzled");
  const hopper::SharedOperand source{instruction.source, false, 1};
  const Region region = Region::at(instruction.address, kLanes, 4);
  block.memory->write(region, access);
  for (int row = 0; row < 32; ++row) {
    const std::byte* bytes = block.chunk_at(source.field(0) + row / 8 * source.field(32) +
                                            row % 8 * hopper::kChunkBytes);
    for (int lane = row; lane < kLanes; lane += 32)
      std::memcpy(block.memory->words(lane, region.column), bytes, hopper::kChunkBytes);
  }
}

}  // namespace pyhip_aot::simulator::blackwell
