// What gemm_nvfp4 must compute.
#include "../common/reference/gemm.hpp"

namespace pyhip_aot::reference {
namespace {

class Nvfp4 {
 public:
  static constexpr bool is_fp8 = false;
  bool is_exact;
  std::string_view out_dtype;

  explicit Nvfp4(const Problem& problem)
      : is_exact(problem.wants_exact()),
        out_dtype(problem.option("out_dtype")),
        is_packed_(problem.option("a_format") == "nvfp4"),
        m_(problem.integer("m")),
        n_(problem.integer("n")),
        wide_a_(problem, "a"),
        a_(problem, "a", problem.integer("k"), 16, false),
        b_(problem, "b", problem.integer("k"), 16, false),
        alpha_(problem.tensor<float>("alpha")[0]) {}

  void make_inputs(Random& random) {
    const auto draw_scale = [&] {
      const double scale = is_exact ? static_cast<double>(random.between(1, 2)) : random.normal();
      return e4m3_.encode(is_packed_ ? std::abs(scale) : scale);  // tcgen05's have no sign
    };
    is_packed_ ? a_.fill(m_, random, draw_scale) : wide_a_.fill(is_exact, random);
    b_.fill(n_, random, draw_scale);
    alpha_ = is_exact ? 0.125F : 0.11F;
  }

  void decode_a(int64_t /*batch*/, int64_t i, std::span<double> row) const {
    if (is_packed_)
      return a_.decode_row(i, row, [&](uint8_t scale) { return alpha_ * e4m3_.decode(scale); });
    for (size_t l = 0; l < row.size(); ++l) row[l] = alpha_ * wide_a_[(i * row.size()) + l];
  }

  void decode_b(int64_t /*batch*/, int64_t j, std::span<double> row) const {
    b_.decode_row(j, row, [&](uint8_t scale) { return e4m3_.decode(scale); });
  }

 private:
  bool is_packed_;
  int64_t m_;
  int64_t n_;
  RealTensor wide_a_;
  Fp4Tensor a_;
  Fp4Tensor b_;
  float& alpha_;
  E4m3 e4m3_{"e4m3fn"};
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GemmReference<pyhip_aot::reference::Nvfp4>)
