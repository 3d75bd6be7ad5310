// What gather_columns must compute, bit for bit.
#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {
namespace {

class GatherColumns {
 public:
  explicit GatherColumns(const Problem& problem)
      : columns_(problem.integer("columns")),
        x_(problem, "x"),
        order_(problem.tensor<int32_t>("order")) {}

  void make_inputs(Random& random) {
    x_.fill_normal(random);
    for (int32_t& source : order_) source = static_cast<int32_t>(random.between(-1, columns_));
  }

  Expected expect(std::string_view /*output*/, int64_t element) const {
    const int64_t source = order_[element % order_.size()];
    if (source < 0 || source >= columns_) return {};
    return {x_[(element / std::ssize(order_) * columns_) + source]};
  }

  static Tolerance tolerance(std::string_view /*output*/) { return {.exact = 1}; }

 private:
  int64_t columns_;
  RealTensor x_;
  std::span<int32_t> order_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GatherColumns)
