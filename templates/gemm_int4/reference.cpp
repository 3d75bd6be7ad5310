// What gemm_int4 must compute.
#include "../common/reference/gemm.hpp"

namespace pyhip_aot::reference {
namespace {

class Int4 {
 public:
  static constexpr bool is_fp8 = false;
  bool is_exact;
  std::string_view out_dtype;

  explicit Int4(const Problem& problem)
      : is_exact(problem.wants_exact()),
        out_dtype(problem.dtype("c")),
        a_(problem, "a"),
        b_(problem, "b", problem.integer("k")) {}

  void make_inputs(Random& random) {
    a_.fill(is_exact, random);
    b_.fill(random, [&] {
      return (is_exact ? static_cast<double>(random.between(1, 3)) : random.normal()) / 8;
    });
  }

  void decode_a(int64_t /*batch*/, int64_t i, std::span<double> row) const {
    for (size_t l = 0; l < row.size(); ++l) row[l] = a_[(i * row.size()) + l];
  }

  void decode_b(int64_t /*batch*/, int64_t j, std::span<double> row) const {
    b_.decode_row(j, row);
  }

 private:
  RealTensor a_;
  Int4Tensor b_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GemmReference<pyhip_aot::reference::Int4>)
