// What gemm_fp8 must compute.
#include "../common/reference/gemm.hpp"

namespace pyhip_aot::reference {
namespace {

constexpr int64_t kBlock = 128;

class Fp8 {
 public:
  static constexpr bool is_fp8 = true;
  bool quantises;
  bool is_exact;
  bool has_fast_sums;
  std::string_view out_dtype;

  explicit Fp8(const Problem& problem)
      : quantises(problem.option("a_format") == "bf16"),
        is_exact(problem.wants_exact() && !quantises),
        has_fast_sums(problem.integer("fast_sums") != 0),
        out_dtype(problem.option("out_dtype")),
        m_(problem.integer("m")),
        k_(problem.integer("k")),
        blocks_((k_ + kBlock - 1) / kBlock),
        scaling_(problem.option("scaling")),
        turns_scales_(problem.option("a_scale_layout") == "km"),
        is_shuffled_(problem.option("b_layout") == "shuffled"),
        format_(problem.option("dtype")),
        wide_a_(problem, "a"),
        a_(problem.tensor<uint8_t>("a")),
        b_(problem.tensor<uint8_t>("b")),
        a_scale_(problem.tensor<float>("a_scale")),
        b_scale_(problem.tensor<float>("b_scale")) {}

  void make_inputs(Random& random) {
    fill_codes(b_, format_, is_exact, random);
    fill_scales(b_scale_, random);
    fill_scales(a_scale_, random);
    if (!quantises) return fill_codes(a_, format_, is_exact, random);
    wide_a_.fill(false, random);
    vary(wide_a_, kBlock, random);
  }

  void decode_a(int64_t /*batch*/, int64_t i, std::span<double> row) {
    for (int64_t block = 0; block < blocks_; ++block) {
      const float scale =
          quantises ? format_.scale_for(groups_.largest(i, block), false) : given_scale(i, block);
      for (int64_t l = block * kBlock; l < std::min(k_, (block + 1) * kBlock); ++l) {
        const int64_t at = (i * k_) + l;
        row[l] = format_.decode(quantises ? format_.encode(wide_a_[at], scale) : a_[at]) * scale;
      }
    }
  }

  void decode_b(int64_t /*batch*/, int64_t j, std::span<double> row) const {
    const bool has_blocks = scaling_ == "block";
    const int64_t outer = scaling_ == "row" ? j : 0;
    for (int64_t l = 0; l < k_; ++l) {
      row[l] = format_.decode(b_[weight_byte(is_shuffled_, j, l, k_)]) *
               b_scale_[has_blocks ? (j / kBlock * blocks_) + (l / kBlock) : outer];
    }
  }

 private:
  void fill_scales(std::span<float> scales, Random& random) const {
    for (float& scale : scales) {
      scale = is_exact ? static_cast<float>(1 << random.between(0, 2)) / 2
                       : static_cast<float>(random.between(300, 1700)) / 1000;
    }
  }

  float given_scale(int64_t i, int64_t block) const {
    if (scaling_ != "block") return a_scale_[scaling_ == "row" ? i : 0];
    return a_scale_[turns_scales_ ? (block * m_) + i : (i * blocks_) + block];
  }

  int64_t m_;
  int64_t k_;
  int64_t blocks_;
  std::string_view scaling_;
  bool turns_scales_;
  bool is_shuffled_;
  E4m3 format_;
  RealTensor wide_a_;
  std::span<uint8_t> a_;
  std::span<uint8_t> b_;
  std::span<float> a_scale_;
  std::span<float> b_scale_;
  Groups groups_{wide_a_, k_, scaling_, kBlock};
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GemmReference<pyhip_aot::reference::Fp8>)
