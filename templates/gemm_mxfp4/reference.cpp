// What gemm_mxfp4 must compute.
#include "../common/reference/gemm.hpp"

namespace pyhip_aot::reference {
namespace {

constexpr int64_t kBlock = 32;

class Mxfp4 {
 public:
  static constexpr bool is_fp8 = false;
  bool is_exact;
  std::string_view out_dtype;

  explicit Mxfp4(const Problem& problem)
      : is_exact(problem.wants_exact()),
        out_dtype(problem.option("out_dtype")),
        m_(problem.integer("m")),
        n_(problem.integer("n")),
        a_format_(problem.option("a_format")),
        a_(problem, "a"),
        packed_a_(problem, "a", problem.integer("k"), kBlock, false),
        b_(problem, "b", problem.integer("k"), kBlock, problem.option("b_layout") == "shuffled") {}

  void make_inputs(Random& random) {
    const auto draw_scale = [&] { return random.between(is_exact ? 126 : 123, 127); };
    b_.fill(n_, random, draw_scale);
    if (a_format_ == "mxfp4") return packed_a_.fill(m_, random, draw_scale);
    a_.fill(is_exact, random);
    if (!is_exact) vary(a_, kBlock, random);
  }

  void decode_a(int64_t /*batch*/, int64_t i, std::span<double> row) const {
    if (a_format_ == "mxfp4") return packed_a_.decode_row(i, row, decode_e8m0);
    const int64_t first = i * std::ssize(row);
    for (int64_t l = 0; l < std::ssize(row); ++l) row[l] = a_[first + l];
    if (a_format_ == "unquantised") return;
    for (int64_t start = 0; start < std::ssize(row); start += kBlock) {
      const uint8_t scale =
          mxfp4_scale(largest_magnitude(a_, first + start, first + start + kBlock));
      for (double& x : row.subspan(start, kBlock))
        x = decode_e2m1(mxfp4_code(x, scale)) * decode_e8m0(scale);
    }
  }

  void decode_b(int64_t /*batch*/, int64_t j, std::span<double> row) const {
    b_.decode_row(j, row, decode_e8m0);
  }

 private:
  int64_t m_;
  int64_t n_;
  std::string_view a_format_;
  RealTensor a_;
  Fp4Tensor packed_a_;
  Fp4Tensor b_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GemmReference<pyhip_aot::reference::Mxfp4>)
