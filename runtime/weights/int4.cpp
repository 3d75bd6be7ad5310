// Converts the checkpoint layouts of 4-bit integer weights to that of gemm_int4.
#include <numeric>
#include <vector>

#include "runtime/package/layout.h"
#include "runtime/weights/default_arithmetic.h"
#include "runtime/weights/wide_matrix.h"

namespace pyhip_aot::runtime {
namespace {

constexpr int64_t kWordCodes = 8;
constexpr int64_t kLeastGroup = 32;

constexpr int64_t words_for(int64_t codes) { return (codes + kWordCodes - 1) / kWordCodes; }

struct Range {
  int64_t first;
  int64_t count;

  Range(const char* name, int64_t given_first, int64_t given_count, int64_t whole)
      : first(given_first),
        count(given_count != 0 || given_first < 0 ? given_count : whole - given_first) {
    if (first < 0 || count <= 0 || count > whole - first) {
      fail(PYHIP_AOT_INVALID_ARGUMENT, given_count, " ", name, " from ", first,
           " are not among the matrix's ", whole);
    }
  }
};

// Rows are output channels and columns input channels, whatever the layout.
class Checkpoint {
 public:
  explicit Checkpoint(const pyhip_aot_int4_checkpoint& given)
      : given_(given),
        layout_(static_cast<Layout>(
            choose("layout", given.layout, {"awq", "gptq", "gptq_v2", "pack-quantized"}))),
        group_(given.group == -1 ? given.k : given.group) {
    if (given.bits != 4)
      fail(PYHIP_AOT_INVALID_ARGUMENT, given.layout, " weights of ", given.bits,
           " bits are not read, only those of 4");
    require_extent("n", given.n);
    require_extent("k", given.k);
    if (group_ < 1 || group_ > INT32_MAX)
      fail(PYHIP_AOT_INVALID_ARGUMENT, "group=", given.group,
           " is neither a size nor -1 for all of k");
  }

  int64_t group_size() const { return group_; }
  int64_t groups() const { return (given_.k + group_ - 1) / group_; }
  Range rows() const { return {"rows", given_.first_row, given_.rows, given_.n}; }
  Range columns() const { return {"columns", given_.first_column, given_.columns, given_.k}; }

  int64_t group_of(int64_t column) const {
    if (given_.g_idx == nullptr) return column / group_;
    const int64_t group = word(given_.g_idx, column);
    if (group >= groups())
      fail(PYHIP_AOT_INVALID_ARGUMENT, "g_idx[", column, "] is not one of the ", groups(),
           " groups");
    return group;
  }

  uint8_t code(int64_t row, int64_t column) const {
    if (layout_ == Layout::kAwq) return along_rows(given_.codes, column, row);
    const int64_t at = layout_ == Layout::kPackQuantized
                           ? (row * words_for(given_.k)) + (column / kWordCodes)
                           : (column / kWordCodes * given_.n) + row;
    return nibble(given_.codes, at, column % kWordCodes);
  }

  uint8_t zero(int64_t row, int64_t group) const {
    if (given_.zeros == nullptr) return 8;
    if (layout_ == Layout::kPackQuantized)
      return nibble(given_.zeros, (row / kWordCodes * groups()) + group, row % kWordCodes);
    return along_rows(given_.zeros, group, row) + (layout_ == Layout::kGptq ? 1 : 0);
  }

  int64_t scale_index(int64_t row, int64_t group) const {
    return layout_ == Layout::kPackQuantized ? (row * groups()) + group : (group * given_.n) + row;
  }

 private:
  enum class Layout : uint8_t { kAwq, kGptq, kGptqV2, kPackQuantized };

  // A file's tensors may lie at any address.
  static uint32_t word(const int32_t* words, int64_t at) {
    uint32_t bits = 0;
    std::memcpy(&bits, reinterpret_cast<const char*>(words) + (at * sizeof(bits)), sizeof(bits));
    return bits;
  }

  static uint8_t nibble(const int32_t* words, int64_t at, int64_t place) {
    return word(words, at) >> 4 * place & 15;
  }

  // AWQ puts a word's even rows in its low half, and the odd ones in its high half.
  uint8_t along_rows(const int32_t* words, int64_t line, int64_t row) const {
    const int64_t i = row % kWordCodes;
    return nibble(words, (line * words_for(given_.n)) + (row / kWordCodes),
                  layout_ == Layout::kAwq ? (i / 2) + (i % 2 * 4) : i);
  }

  const pyhip_aot_int4_checkpoint& given_;
  Layout layout_;
  int64_t group_;
};

// The rank's columns, sorted by group. Where it holds parts of groups, the new groups are smaller,
// and if need be padded.
struct Arrangement {
  std::vector<int32_t> order;
  std::vector<int64_t> old_groups;  // of each new one
  pyhip_aot_int4_shape shape = {};

  explicit Arrangement(const Checkpoint& checkpoint) {
    const Range columns = checkpoint.columns();
    std::vector<std::vector<int32_t>> members(checkpoint.groups());
    for (int32_t l = 0; l < columns.count; ++l)
      members[checkpoint.group_of(columns.first + l)].push_back(l);
    int64_t group = checkpoint.group_size();
    for (const auto& of_group : members) group = std::gcd(group, std::ssize(of_group));
    if (group % kLeastGroup != 0) group = kLeastGroup;
    if (std::ranges::any_of(
            members, [&](const auto& of_group) { return std::ssize(of_group) == columns.count; }))
      group = static_cast<int64_t>(round_up(columns.count, 2));

    for (int64_t old = 0; old < std::ssize(members); ++old) {
      order.insert(order.end(), members[old].begin(), members[old].end());
      order.resize(round_up(order.size(), group), -1);
      old_groups.resize(order.size() / group, old);
    }
    const bool is_reordered = std::ssize(order) != columns.count || !std::ranges::is_sorted(order);
    shape = {checkpoint.rows().count, std::ssize(order), group, is_reordered ? 1 : 0};
  }
};

uint16_t narrowed(float scale, bool is_bf16) {
  const std::optional<uint16_t> half = to_half(scale, is_bf16);
  if (!half)
    fail(PYHIP_AOT_INVALID_ARGUMENT, "a scale is not a finite ", is_bf16 ? "bf16" : "fp16",
         "; check scale_dtype");
  return *half;
}

// A tile at a time, since two of the layouts are transposed. Padding multiplies zeros.
void write_codes(const Checkpoint& checkpoint, const Arrangement& arrangement, uint8_t* b) {
  constexpr int64_t kTile = 128;
  const auto [n, k, group, is_reordered] = arrangement.shape;
  const int64_t first_row = checkpoint.rows().first;
  const int64_t first_column = checkpoint.columns().first;
  for (int64_t band = 0; band < n; band += kTile) {
    for (int64_t start = 0; start < k; start += kTile) {
      for (int64_t row = band; row < std::min(n, band + kTile); ++row) {
        const auto code = [&](int64_t l) {
          return checkpoint.code(first_row + row, first_column + std::max(arrangement.order[l], 0));
        };
        for (int64_t l = start; l < std::min(k, start + kTile); l += 2)
          b[((row * k) + l) / 2] = code(l) | code(l + 1) << 4;
      }
    }
  }
}

}  // namespace
}  // namespace pyhip_aot::runtime

using namespace pyhip_aot::runtime;

pyhip_aot_status pyhip_aot_converted_int4_shape(const pyhip_aot_int4_checkpoint* checkpoint,
                                                pyhip_aot_int4_shape* shape,
                                                pyhip_aot_error* error) {
  return guarded(error, [&] {
    *required(shape, "shape") = Arrangement(Checkpoint(*required(checkpoint, "checkpoint"))).shape;
  });
}

pyhip_aot_status pyhip_aot_convert_int4(const pyhip_aot_int4_checkpoint* checkpoint,
                                        const char* dtype, uint8_t* b, void* b_scale,
                                        uint8_t* b_zero, int32_t* order, pyhip_aot_error* error) {
  return guarded(error, [&] {
    const DefaultArithmetic arithmetic;
    const Checkpoint source(*required(checkpoint, "checkpoint"));
    const Arrangement arrangement(source);
    const bool is_bf16 = choose("dtype", dtype, {"bf16", "fp16"}) == 0;
    const WideMatrix scales(required(checkpoint->scales, "scales"),
                            required(checkpoint->scale_dtype, "scale_dtype"), checkpoint->n,
                            source.groups(), 1);
    required(checkpoint->codes, "codes");
    required(b_zero, "b_zero");
    if (arrangement.shape.is_reordered != 0 && order == nullptr)
      fail(PYHIP_AOT_INVALID_ARGUMENT,
           "these weights' columns are reordered, so give `order`, and pass `a` through "
           "gather_columns");

    auto* next_scale = static_cast<uint16_t*>(required(b_scale, "b_scale"));
    const Range rows = source.rows();
    for (int64_t row = rows.first; row < rows.first + rows.count; ++row) {
      for (const int64_t group : arrangement.old_groups) {
        *next_scale++ = narrowed(scales[source.scale_index(row, group)], is_bf16);
        *b_zero++ = source.zero(row, group);
      }
    }
    write_codes(source, arrangement, required(b, "b"));
    if (order != nullptr) std::ranges::copy(arrangement.order, order);
  });
}
