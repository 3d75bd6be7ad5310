// What gemm_int8 must compute.
#include "../common/reference/gemm.hpp"

namespace pyhip_aot::reference {
namespace {

class ScaledBytes {
 public:
  ScaledBytes(const Problem& problem, const std::string& name)
      : codes_(problem.tensor<int8_t>(name)), scales_(problem.tensor<float>(name + "_scale")) {}

  // Exact inputs keep a sum within f32's 24 bits.
  void fill(bool is_exact, Random& random) {
    for (int8_t& code : codes_)
      code = static_cast<int8_t>(is_exact ? random.between(-9, 9) : random.bits());
    for (float& scale : scales_) {
      scale = is_exact ? static_cast<float>(1 << random.between(0, 2)) / 16
                       : static_cast<float>(random.between(300, 1700)) / 64000;
    }
  }

  void decode(int64_t row, std::span<double> values) const {
    const double scale = scales_[scales_.size() > 1 ? row : 0];
    for (size_t l = 0; l < values.size(); ++l)
      values[l] = scale * codes_[(row * values.size()) + l];
  }

 private:
  std::span<int8_t> codes_;
  std::span<float> scales_;
};

class Int8 {
 public:
  static constexpr bool is_fp8 = false;
  bool is_exact;
  std::string_view out_dtype;

  explicit Int8(const Problem& problem)
      : is_exact(problem.wants_exact()),
        out_dtype(problem.option("out_dtype")),
        a_(problem, "a"),
        b_(problem, "b") {}

  void make_inputs(Random& random) {
    a_.fill(is_exact, random);
    b_.fill(is_exact, random);
  }

  void decode_a(int64_t /*batch*/, int64_t i, std::span<double> row) const { a_.decode(i, row); }
  void decode_b(int64_t /*batch*/, int64_t j, std::span<double> row) const { b_.decode(j, row); }

 private:
  ScaledBytes a_;
  ScaledBytes b_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GemmReference<pyhip_aot::reference::Int8>)
