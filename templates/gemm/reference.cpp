// What gemm must compute, in float64 on the CPU.
#include "pyhip_aot/reference.hpp"

namespace pyhip_aot::reference {
namespace {

class Gemm {
 public:
  explicit Gemm(const Problem& problem)
      : is_exact_(problem.wants_exact()),
        is_bf16_(problem.option("dtype") == "bf16"),
        format_(is_bf16_ ? kBf16 : kFp16),
        n_(problem.integer("n")),
        k_(problem.integer("k")),
        a_(problem.tensor<uint16_t>("a")),
        b_(problem.tensor<uint16_t>("b")),
        decoded_(1 << 16) {
    for (size_t bits = 0; bits < decoded_.size(); ++bits) {
      decoded_[bits] = static_cast<float>(format_.decode(bits));
    }
  }

  void make_inputs(Random& random) {
    fill_half(a_, format_, is_exact_, random);
    fill_half(b_, format_, is_exact_, random);
  }

  Expected expect(std::string_view /*output*/, int64_t element) const {
    const int64_t i = element / n_;
    const int64_t j = element % n_;
    Expected sum;
    for (int64_t l = 0; l < k_; ++l) {
      sum.add(double{decoded_[a_[(i * k_) + l]]} * decoded_[b_[(j * k_) + l]]);
    }
    return sum;
  }

  Tolerance tolerance(std::string_view /*output*/) const {
    return {.norm = is_bf16_ ? 4e-3 : 6e-4, .terms = 0x1p-16, .exact = is_exact_ ? 1 : 0};
  }

 private:
  bool is_exact_;
  bool is_bf16_;
  HalfFormat format_;
  int64_t n_;
  int64_t k_;
  std::span<uint16_t> a_;
  std::span<uint16_t> b_;
  std::vector<float> decoded_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::Gemm)
