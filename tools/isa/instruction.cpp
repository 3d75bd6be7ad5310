#include "tools/isa/instruction.h"

#include <algorithm>
#include <array>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view start) { return text.starts_with(start); });
}

// The digits that follow `mark`.
std::optional<int> number_after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view rest = text.substr(at + mark.size());
  return parse_integer(rest.substr(0, rest.find_first_not_of("0123456789")));
}

// Such as v7, -|v7|, sext(v7) or a[4:7], perhaps with modifiers after it.
Registers registers_of(std::string_view operand) {
  for (const std::string& word : split(operand, " -|().")) {
    const size_t file = std::string_view("vas").find(word[0]);
    const std::vector<std::string> ends = split(word.substr(1), "[:]");
    if (file == std::string_view::npos || ends.empty()) continue;
    const std::optional<int64_t> first = parse_integer(ends.front());
    const std::optional<int64_t> last = parse_integer(ends.back());
    if (first && last)
      return {static_cast<int>((file * kFirstAccumulating) + *first),
              static_cast<int>(*last - *first + 1)};
  }
  return {};
}

// By AMD's matrix instruction calculator, and LLVM's schedule for gfx950.
void describe_product(Instruction& product, std::string_view name, const Target& target) {
  const std::vector<std::string> words = split(name, "_");
  const auto shape =
      std::ranges::find_if(words, [](auto& word) { return std::ranges::count(word, 'x') == 2; });
  if (shape == words.end()) refuse("{} is no matrix instruction that is known", name);
  const std::vector<std::string> sizes = split(*shape, "x");
  const int side = std::stoi(sizes[0]);
  const int blocks = has(name, "_2b_") ? 2 : has(name, "_4b_") ? 4 : has(name, "_16b_") ? 16 : 1;
  product.flops = int64_t{2} * side * side * std::stoi(sizes[2]) * blocks;
  if (target.family == "rdna") {
    const bool is_rdna4 = target.fact("has_fp8") != 0;
    product.cycles = !is_rdna4 ? 32 : name.ends_with("8") ? 8 : 16;
    return;
  }
  const auto is_fp8 = [&](std::string_view field) {
    return number_after(product.text, field).value_or(0) < 2;
  };
  const bool is_slow = name.ends_with("_f32") || name.ends_with("f64") || blocks > 1 ||
                       target.fact("has_fp8") == 0 ||
                       (has(name, "f8f6f4") && (is_fp8("cbsz:") || is_fp8("blgp:")));
  product.cycles = is_slow ? 2 * side : side;
}

int lane_bytes(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, int>, 6> kSizes = {
      {{"x4", 16}, {"b128", 16}, {"x3", 12}, {"b96", 12}, {"x2", 8}, {"b64", 8}}};
  const auto* size =
      std::ranges::find_if(kSizes, [&](auto& each) { return has(name, each.first); });
  const int parts = has(name, "read2") || has(name, "write2") || has(name, "2addr") ? 2 : 1;
  return parts * (size == kSizes.end() ? 4 : size->second);
}

void describe_vector(Instruction& vector, std::string_view name, const Target& target) {
  vector.pipe = Pipe::kVector;
  vector.writes_first = true;
  vector.excludes_matrix = target.family == "rdna" ||
                           starts_with_any(name, {"v_pk_mul_f32", "v_pk_add_f32", "v_pk_fma_f32"});
  if (starts_with_any(name,
                      {"v_exp_", "v_log_", "v_rcp_", "v_rsq_", "v_sqrt_", "v_sin_", "v_cos_",
                       "v_mul_lo_u32", "v_mul_hi_u32", "v_mul_hi_i32", "v_mad_u64", "v_mad_i64"}))
    vector.cycles *= 4;
}

void describe_scalar(Instruction& scalar, std::string_view name, int16_t immediate) {
  if (name == "s_waitcnt") {
    scalar.pipe = Pipe::kWait;
    scalar.memory_count = number_after(scalar.text, "vmcnt(");
    scalar.lds_count = scalar.scalar_count = number_after(scalar.text, "lgkmcnt(");
  } else if (name.starts_with("s_wait_")) {
    // RDNA4 has one for each counter, and some for two.
    scalar.pipe = Pipe::kWait;
    if (has(name, "loadcnt")) scalar.memory_count = has(name, "dscnt") ? immediate >> 8 : immediate;
    if (has(name, "dscnt")) scalar.lds_count = immediate & 63;
    if (has(name, "kmcnt")) scalar.scalar_count = immediate;
  } else if (name == "s_barrier" || name == "s_barrier_wait") {
    scalar.pipe = Pipe::kBarrier;
  } else if (name == "s_nop") {
    scalar.pipe = Pipe::kIdle;
    scalar.cycles *= (immediate & 15) + 1;
  } else if (name == "s_setprio") {
    scalar.pipe = Pipe::kIdle;
    scalar.priority = immediate & 3;
  } else if (name == "s_branch" || name.starts_with("s_cbranch")) {
    scalar.pipe = Pipe::kBranch;
    scalar.destination = scalar.address + 4 + (4 * int64_t{immediate});
  } else if (starts_with_any(name, {"s_load", "s_buffer_load", "s_memtime", "s_memrealtime"})) {
    scalar.pipe = Pipe::kScalarMemory;
    scalar.writes_first = true;
  }
  scalar.falls_through = !starts_with_any(name, {"s_branch", "s_endpgm", "s_setpc"});
}

}  // namespace

std::string register_name(int number) {
  return sprint("{}{}", "vas"[number / kFirstAccumulating], number % kFirstAccumulating);
}

Instruction parse_instruction(int64_t address, uint32_t word, std::string_view text,
                              const Target& target) {
  Instruction parsed = {.address = address, .text = std::string(text), .cycles = slot_of(target)};
  const auto lanes = static_cast<int>(target.fact("wave_size"));
  const std::string_view name = text.substr(0, text.find(' '));
  for (const std::string& operand : split(text.substr(name.size()), ",")) {
    const size_t second = operand.find("::");  // of a pair of instructions
    parsed.operands.push_back(registers_of(operand.substr(0, second)));
    if (second != std::string::npos)
      parsed.operands.push_back(registers_of(operand.substr(second)));
  }
  if (starts_with_any(name, {"v_mfma", "v_smfmac", "v_wmma"})) {
    parsed.pipe = Pipe::kMatrix;
    parsed.writes_first = true;
    describe_product(parsed, name, target);
  } else if (name.starts_with("v_")) {
    describe_vector(parsed, name, target);
  } else if (name.starts_with("ds_")) {
    parsed.pipe = Pipe::kLds;
    parsed.bytes = lanes * lane_bytes(name);
    parsed.writes_first = has(name, "read") || has(name, "load") || has(name, "_rtn") ||
                          has(name, "permute") || has(name, "swizzle");
  } else if (starts_with_any(name, {"buffer_", "global_", "flat_", "scratch_"})) {
    parsed.pipe = Pipe::kMemory;
    parsed.bytes = lanes * lane_bytes(name);
    parsed.goes_to_lds = has(text, " lds") || has(name, "_lds_");
    const bool returns_old_value =
        has(name, "atomic") && (has(text, " sc0") || has(text, " glc") || has(text, "_RETURN"));
    parsed.writes_first = (has(name, "load") && !parsed.goes_to_lds) || returns_old_value;
    parsed.is_counted = target.family == "cdna" || parsed.writes_first || name == "global_inv";
  } else {
    describe_scalar(parsed, name, static_cast<int16_t>(word));
  }
  return parsed;
}

}  // namespace pyhip_aot::tools
