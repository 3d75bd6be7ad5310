// What gemm must compute.
#include "../common/reference/gemm.hpp"

namespace pyhip_aot::reference {
namespace {

class Dense {
 public:
  static constexpr bool is_fp8 = false;
  bool is_exact;
  std::string_view out_dtype;

  explicit Dense(const Problem& problem)
      : is_exact(problem.wants_exact()),
        out_dtype(problem.dtype("c")),
        format_(problem.option("dtype") == "bf16" ? kBf16 : kFp16),
        a_{problem.tensor<uint16_t>("a"), problem.integer("m"), problem.option("a_layout")},
        b_{problem.tensor<uint16_t>("b"), problem.integer("n"), problem.option("b_layout")},
        decoded_(1 << 16) {
    for (size_t bits = 0; bits < decoded_.size(); ++bits) {
      decoded_[bits] = static_cast<float>(format_.decode(bits));
    }
  }

  void make_inputs(Random& random) {
    fill_half(a_.bits, format_, is_exact, random);
    fill_half(b_.bits, format_, is_exact, random);
  }

  void decode_a(int64_t batch, int64_t i, std::span<double> row) const {
    decode(a_, batch, i, row);
  }
  void decode_b(int64_t batch, int64_t j, std::span<double> row) const {
    decode(b_, batch, j, row);
  }

 private:
  struct Operand {
    std::span<uint16_t> bits;
    int64_t rows;
    std::string_view layout;
  };

  void decode(const Operand& operand, int64_t batch, int64_t row, std::span<double> values) const {
    const int64_t k = std::ssize(values);
    const uint16_t* matrix = operand.bits.data() + (batch * operand.rows * k);
    const bool is_transposed = operand.layout[0] == 'k';
    const bool is_shuffled = operand.layout == "shuffled";
    for (int64_t l = 0; l < k; ++l) {
      values[l] = decoded_[matrix[is_transposed ? (l * operand.rows) + row
                                                : weight_byte(is_shuffled, row, 2 * l, 2 * k) / 2]];
    }
  }

  HalfFormat format_;
  Operand a_;
  Operand b_;
  std::vector<float> decoded_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GemmReference<pyhip_aot::reference::Dense>)
