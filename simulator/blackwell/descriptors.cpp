#include "simulator/blackwell/descriptors.h"

#include "simulator/fault.h"

namespace pyhip_aot::simulator::blackwell {
namespace {

using sim_abi::TensorKind;

Encoding encoding_of(TensorKind kind, int code) {
  const bool is_fp4 = kind == TensorKind::kMxf4 || kind == TensorKind::kMxf4nvf4;
  if (kind == TensorKind::kF16 && code <= 1) return code == 0 ? Encoding::kFp16 : Encoding::kBf16;
  if (code == (is_fp4 ? 1 : 0)) return is_fp4 ? Encoding::kE2m1 : Encoding::kE4m3;
  fault("wrong descriptor: the simulator has no type ", code, " for this kind of product");
}

int scales_of(TensorKind kind) {
  if (kind == TensorKind::kMxf8f6f4) return 1;
  if (kind == TensorKind::kMxf4) return 2;
  return kind == TensorKind::kMxf4nvf4 ? 4 : 0;
}

}  // namespace

Form read_instruction_descriptor(TensorKind kind, uint32_t bits, int group) {
  uint32_t unread = bits;
  const auto field = [&](int first, int count) {
    unread &= ~(((1U << count) - 1) << first);
    return static_cast<int>(bits >> first & ((1U << count) - 1));
  };
  const auto require = [](bool holds, const auto&... rule) {
    if (!holds) fault("wrong descriptor: ", rule...);
  };
  Form form = {.width = 8 * field(17, 6),
               .scales = scales_of(kind),
               .left = {encoding_of(kind, field(7, 3)), field(15, 1) != 0},
               .right = {encoding_of(kind, field(10, 3)), field(16, 1) != 0}};
  form.depth = kind == TensorKind::kF16 ? 16 : form.left.encoding == Encoding::kE2m1 ? 64 : 32;
  if (form.scales == 0) {
    form.rows = 16 * field(24, 5);
    require(field(4, 2) == 1, "the simulator sums only in f32");
  } else {
    form.rows = 128 * field(27, 2);
    form.has_e8m0 = field(23, 1) != 0;
    form.left.first_scale = field(29, 2);
    form.right.first_scale = field(4, 2);
    require(form.has_e8m0 || kind == TensorKind::kMxf4nvf4, "this kind needs E8M0 scales");
    require(form.left.first_scale % form.scales == 0 && form.right.first_scale % form.scales == 0,
            "scales must start on a multiple of ", form.scales, " bytes");
  }
  require(unread == 0, "an instruction descriptor has reserved or unsimulated bits: ", unread);
  require(form.left.encoding == form.right.encoding, "the operands' types differ");
  require(form.rows == 128 * group, form.rows, " rows are not 128 for each of ", group, " blocks");
  require(form.width % (8 * group) == 0 && form.width > 0 && form.width <= 256, "no product is ",
          form.width, " wide");
  return form;
}

void check_shared_descriptor(uint64_t bits) {
  constexpr uint64_t kFields = 0xC000'3FFF'3FFF'3FFF;  // three offsets, and the usual swizzles
  if ((bits & ~kFields) != uint64_t{1} << 46)
    fault("wrong descriptor: of bits 46 to 61 of one for shared memory, only 46 may be set");
}

}  // namespace pyhip_aot::simulator::blackwell
