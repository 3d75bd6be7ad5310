// What gemm_mxfp4 must compute, in float64 on the CPU.
#include "pyhip_aot/reference.hpp"

#include <array>

namespace pyhip_aot::reference {
namespace {

constexpr int64_t kBlock = 32;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::array<double, 16> kE2m1 = {0,    0.5,  1,  1.5,  2,  3,  4,  6,
                                          -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};

double decode_e8m0(uint8_t byte) { return byte == 0xFF ? kNan : std::ldexp(1.0, byte - 127); }

// The nearest E2M1 value; a tie goes to the even code.
double round_to_e2m1(double x) {
  size_t best = 0;
  for (size_t code = 1; code < 8; ++code) {
    const double gain = std::abs(std::abs(x) - kE2m1[best]) - std::abs(std::abs(x) - kE2m1[code]);
    if (gain > 0 || (gain == 0 && code % 2 == 0)) best = code;
  }
  return std::copysign(kE2m1[best], x);
}

// Replaces a block's values by what they are after quantising.
void quantise(std::span<double> block) {
  double largest = 0;
  for (const double x : block) {
    if (!std::isfinite(x)) return std::fill(block.begin(), block.end(), kNan);
    largest = std::max(largest, std::abs(x));
  }
  // The power of two that brings the largest magnitude into [3.5, 7).
  int exponent = -127;
  if (largest > 0) {
    const double fraction = std::frexp(largest, &exponent);
    exponent = std::clamp(exponent - (fraction >= 0.875 ? 2 : 3), -127, 125);
  }
  for (double& x : block) x = std::ldexp(round_to_e2m1(std::ldexp(x, -exponent)), exponent);
}

class GemmMxfp4 {
 public:
  explicit GemmMxfp4(const Problem& problem)
      : is_exact_(problem.wants_exact()),
        n_(problem.integer("n")),
        k_(problem.integer("k")),
        a_(problem.tensor<uint16_t>("a")),
        b_(problem.tensor<uint8_t>("b")),
        b_scale_(problem.tensor<uint8_t>("b_scale")) {}

  void make_inputs(Random& random) {
    fill_half(a_, kBf16, is_exact_, random);
    for (uint8_t& codes : b_) codes = static_cast<uint8_t>(random.bits());
    for (uint8_t& scale : b_scale_) scale = random.between(is_exact_ ? 126 : 123, 127);
    if (is_exact_) return;
    // Blocks of unlike size, so that a scale used for the wrong block shows.
    for (size_t start = 0; start < a_.size(); start += kBlock) {
      const double factor = std::ldexp(1.0, static_cast<int>(random.between(-2, 2)));
      for (uint16_t& x : a_.subspan(start, kBlock)) x = kBf16.encode(kBf16.decode(x) * factor);
    }
  }

  Expected expect(std::string_view /*output*/, int64_t element) {
    quantise_row(element / n_);
    const int64_t first = element % n_ * k_;
    Expected sum;
    for (int64_t start = 0; start < k_; start += kBlock) {
      const double scale = decode_e8m0(b_scale_[(first + start) / kBlock]);
      for (int64_t l = start; l < start + kBlock; ++l) {
        const int code = b_[(first + l) / 2] >> (l % 2 * 4) & 0xF;
        sum.add(row_[l] * kE2m1[code] * scale);
      }
    }
    return sum;
  }

  Tolerance tolerance(std::string_view /*output*/) const {
    return {.norm = 4e-3, .terms = 0x1p-16, .exact = is_exact_ ? 1 : 0};
  }

 private:
  void quantise_row(int64_t i) {
    if (i == row_number_) return;
    row_number_ = i;
    row_.resize(k_);
    for (int64_t l = 0; l < k_; ++l) row_[l] = kBf16.decode(a_[(i * k_) + l]);
    for (int64_t start = 0; start < k_; start += kBlock)
      quantise(std::span(row_).subspan(start, kBlock));
  }

  bool is_exact_;
  int64_t n_;
  int64_t k_;
  std::span<uint16_t> a_;
  std::span<uint8_t> b_;
  std::span<uint8_t> b_scale_;
  int64_t row_number_ = -1;
  std::vector<double> row_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GemmMxfp4)
