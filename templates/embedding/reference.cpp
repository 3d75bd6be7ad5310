// What embedding must compute, bit for bit.
#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {
namespace {

class Embedding {
 public:
  explicit Embedding(const Problem& problem)
      : vocab_(problem.integer("vocab")),
        hidden_(problem.integer("hidden")),
        scale_(problem.scalar("scale")),
        table_(problem, "table"),
        ids_(problem.tensor<int32_t>("ids")) {}

  void make_inputs(Random& random) {
    table_.fill_normal(random);
    for (int32_t& id : ids_) id = static_cast<int32_t>(random.between(-1, vocab_));
  }

  Expected expect(std::string_view /*output*/, int64_t element) const {
    const int64_t id = ids_[element / hidden_];
    if (id < 0 || id >= vocab_) return {};
    return {static_cast<float>(table_[(id * hidden_) + (element % hidden_)] * scale_)};
  }

  static Tolerance tolerance(std::string_view /*output*/) { return {.norm = 4e-3, .exact = 1}; }

 private:
  int64_t vocab_;
  int64_t hidden_;
  double scale_;
  RealTensor table_;
  std::span<int32_t> ids_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::Embedding)
