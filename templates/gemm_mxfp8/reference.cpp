// What gemm_mxfp8 must compute.
#include "../common/reference/gemm.hpp"

namespace pyhip_aot::reference {
namespace {

constexpr int64_t kBlock = 32;

class Mxfp8 {
 public:
  static constexpr bool is_fp8 = true;
  bool quantises;
  bool is_exact;
  std::string_view out_dtype;

  explicit Mxfp8(const Problem& problem)
      : quantises(problem.option("a_format") == "bf16"),
        is_exact(problem.wants_exact() && !quantises),
        out_dtype(problem.option("out_dtype")),
        k_(problem.integer("k")),
        layout_(scale_layout_of(problem)),
        wide_a_(problem, "a"),
        a_{problem.integer("m"), problem.tensor<uint8_t>("a"), problem.tensor<uint8_t>("a_scale")},
        b_{problem.integer("n"), problem.tensor<uint8_t>("b"), problem.tensor<uint8_t>("b_scale")} {
  }

  void make_inputs(Random& random) {
    fill(b_, random);
    if (!quantises) return fill(a_, random);
    wide_a_.fill(false, random);
    vary(wide_a_, kBlock, random);
  }

  void decode_a(int64_t /*batch*/, int64_t i, std::span<double> row) const {
    if (!quantises) return decode(a_, i, row);
    for (int64_t first = i * k_; first < (i + 1) * k_; first += kBlock) {
      const float scale = e4m3_.scale_for(largest_magnitude(wide_a_, first, first + kBlock), true);
      for (int64_t at = first; at < first + kBlock; ++at)
        row[at % k_] = e4m3_.decode(e4m3_.encode(wide_a_[at], scale)) * scale;
    }
  }

  void decode_b(int64_t /*batch*/, int64_t j, std::span<double> row) const { decode(b_, j, row); }

 private:
  struct Operand {
    int64_t rows;
    std::span<uint8_t> codes;
    std::span<uint8_t> scales;
  };

  uint8_t& scale(const Operand& x, int64_t row, int64_t block) const {
    return x.scales[scale_byte(layout_, row, block, k_ / kBlock)];
  }

  // The padding gets NaN, which must reach no result.
  void fill(const Operand& x, Random& random) const {
    fill_codes(x.codes, e4m3_, is_exact, random);
    std::ranges::fill(x.scales, 0xFF);
    for (int64_t at = 0; at < x.rows * k_; at += kBlock)
      scale(x, at / k_, at % k_ / kBlock) = random.between(is_exact ? 126 : 124, 128);
  }

  void decode(const Operand& x, int64_t row, std::span<double> values) const {
    for (int64_t first = 0; first < k_; first += kBlock) {
      const double unit = decode_e8m0(scale(x, row, first / kBlock));
      for (int64_t l = first; l < first + kBlock; ++l)
        values[l] = unit * e4m3_.decode(x.codes[(row * k_) + l]);
    }
  }

  int64_t k_;
  ScaleLayout layout_;
  E4m3 e4m3_{"e4m3fn"};
  RealTensor wide_a_;
  Operand a_;
  Operand b_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GemmReference<pyhip_aot::reference::Mxfp8>)
