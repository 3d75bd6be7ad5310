#include "simulator/hopper/wgmma.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "simulator/fault.h"
#include "simulator/formats.h"
#include "simulator/hopper/shared_operand.h"

namespace pyhip_aot::simulator::hopper {
namespace {

using sim_abi::Format;

constexpr int kDepthBytes = 32;

int bytes_of(Format format) { return format == Format::kFp8 || format == Format::kInt8 ? 1 : 2; }

float value_at(Format format, const std::byte* bytes, int index) {
  if (format == Format::kInt8) return static_cast<int8_t>(bytes[index]);
  if (format == Format::kFp8) return e4m3_value(static_cast<uint8_t>(bytes[index]), false);
  uint16_t bits = 0;
  std::memcpy(&bits, bytes + 2 * index, sizeof(bits));
  return format == Format::kBf16 ? bf16_value(bits) : fp16_value(bits);
}

// Calls visit(lane, register, row, column) for a warp's 16 rows of an accumulator.
template <class Visit>
void for_each_sum(int width, const Visit& visit) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < width / 2; ++i) {
      visit(lane, i, lane / 4 + 8 * (i / 2 % 2), 8 * (i / 4) + 2 * (lane % 4) + i % 2);
    }
  }
}

}  // namespace

// Calls visit(row, k, chunk, index in it), with rows counted from `first_row`.
template <class Visit>
void WgmmaQueue::read_operand(const sim_abi::Wgmma& form, sim_abi::Operand operand, int first_row,
                              int rows, const Visit& visit) {
  const auto chunk_at = [&](uint32_t offset) {
    lds_.check_range(offset, kChunkBytes, kChunkBytes);
    lds_.read_async(thread_, fences_, offset, kChunkBytes);
    return lds_.base() + offset;
  };
  SharedOperand{operand.descriptor, operand.transposed, bytes_of(form.format)}.for_each_value(
      first_row, rows, chunk_at, visit);
}

template <class VisitA, class VisitB>
void WgmmaQueue::read_operands(const sim_abi::Wgmma& form, const VisitA& visit_a,
                               const VisitB& visit_b) {
  if (form.a_registers == nullptr) read_operand(form, form.a, first_row_, 16, visit_a);
  read_operand(form, form.b, 0, form.width, visit_b);
}

void WgmmaQueue::issue(std::span<const sim_abi::Wgmma* const> lanes) {
  const sim_abi::Wgmma& form = *lanes[0];
  if (!begun_) fault("a batch of wgmma must start with wgmma_begin()");
  if (form.width % 8 != 0 || form.width > kWidest) fault("no wgmma is ", form.width, " wide");
  auto sums = std::ranges::find(sums_, form.sums, [](const Sums& s) { return s.registers[0]; });
  if (sums == sums_.end()) {
    sums =
        sums_.insert(sums, {.registers = {}, .width = form.width, .instructions = 0, .values = {}});
    for_each_sum(form.width, [&](int lane, int i, int row, int column) {
      sums->registers[lane] = lanes[lane]->sums;
      sums->values[row][column] =
          std::exchange(lanes[lane]->sums[i], std::numeric_limits<float>::quiet_NaN());
    });
  }
  ++sums->instructions;
  Issued& issued = issued_.emplace_back(Issued{form, {}, sums, batches_});
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const sim_abi::Wgmma& own = *lanes[lane];
    if (own.a != form.a || own.b != form.b || own.add != form.add) {
      fault("divergent wgmma: lane ", lane, " has other descriptors than lane 0");
    }
    if (own.a_registers != nullptr)
      std::copy_n(own.a_registers, 4, issued.a_registers[lane].data());
  }
  const auto ignore = [](int, int, const std::byte*, int) {};
  read_operands(form, ignore, ignore);
}

void WgmmaQueue::commit() {
  ++batches_;
  begun_ = false;
}

void WgmmaQueue::wait(int pending_batches) {
  for (; !is_idle() && issued_.front().batch < batches_ - pending_batches; issued_.pop_front()) {
    complete(issued_.front());
  }
}

void WgmmaQueue::complete(const Issued& instruction) {
  const sim_abi::Wgmma& form = instruction.form;
  const int depth = kDepthBytes / bytes_of(form.format);
  float a[16][kDeepest];
  float b[kDeepest][kWidest];
  read_operands(
      form,
      [&](int row, int k, const std::byte* at, int i) { a[row][k] = value_at(form.format, at, i); },
      [&](int row, int k, const std::byte* at, int i) {
        b[k][row] = value_at(form.format, at, i);
      });
  for (int lane = 0; form.a_registers != nullptr && lane < kWarpSize; ++lane) {
    const auto* bytes = reinterpret_cast<const std::byte*>(instruction.a_registers[lane].data());
    const int run = depth / 8;  // the values in a register
    for (int i = 0; i < 4 * run; ++i) {
      a[lane / 4 + 8 * (i / run % 2)][depth / 2 * (i / run / 2) + run * (lane % 4) + i % run] =
          value_at(form.format, bytes, i);
    }
  }

  Sums& sums = *instruction.sums;
  for (int row = 0; row < 16; ++row) {
    float* __restrict totals = sums.values[row];
    if (!form.add) std::fill_n(totals, form.width, 0.0F);
    for (int first = 0; first < form.width; first += 8) {
      const std::array products = row_times_eight_columns(a[row], &b[0][first], kWidest, depth);
      for (int i = 0; i < 8; ++i)
        add_product(totals[first + i], products[i], form.format == Format::kInt8);
    }
  }
  if (--sums.instructions > 0) return;
  for_each_sum(sums.width, [&](int lane, int i, int row, int column) {
    sums.registers[lane][i] = sums.values[row][column];
  });
  sums_.erase(instruction.sums);
}

}  // namespace pyhip_aot::simulator::hopper
