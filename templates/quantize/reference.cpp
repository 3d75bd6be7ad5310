// What quantize must compute, bit for bit.
#include "../common/reference/formats.hpp"

namespace pyhip_aot::reference {
namespace {

class Quantize {
 public:
  explicit Quantize(const Problem& problem)
      : is_exact_(problem.wants_exact()),
        m_(problem.integer("m")),
        k_(problem.integer("k")),
        format_(problem.option("format")),
        is_bytes_(!format_.ends_with("fp4")),
        has_f32_scales_(is_bytes_ && format_ != "mxfp8"),
        scaling_(has_f32_scales_ ? problem.option("scaling") : "block"),
        block_(has_f32_scales_ ? 128 : (format_ == "nvfp4" ? 16 : 32)),
        blocks_((k_ + block_ - 1) / block_),
        turns_scales_(problem.option("scale_layout") == "km"),
        layout_(scale_layout_of(problem)),
        rounds_scales_(problem.option("scale_rounding") == "pow2" || format_ == "mxfp8"),
        bytes_(format_ == "mxfp8" ? "e4m3fn" : format_),
        x_(problem, "x"),
        global_scale_(problem.tensor<float>("global_scale")),
        static_scale_(problem.tensor<float>("static_scale")),
        scale_count_(std::ssize(problem.tensor<uint8_t>("scale"))) {}

  // Small integers, which the exact inputs are, often land on ties.
  void make_inputs(Random& random) {
    x_.fill(is_exact_, random);
    vary(x_, block_ / 2, random);
    for (int64_t i = block_; i < std::min(2 * block_, k_); ++i) {
      if (m_ > 0) x_.set(i, 0);
    }
    for (float& global : global_scale_) global = is_exact_ ? 64 : 61.7F;
    for (float& scale : static_scale_) scale = is_exact_ ? 0.5F : 0.013F;  // some values saturate
  }

  Expected expect(std::string_view output, int64_t element) {
    if (output == "scale") return {expected_scale(element)};
    if (is_bytes_)
      return {static_cast<double>(
          bytes_.encode(x_[element], byte_scale(element / k_, element % k_ / block_)))};
    return {fp4_code(2 * element) + (16.0 * fp4_code((2 * element) + 1))};
  }

  Tolerance tolerance(std::string_view /*output*/) const {
    return {.norm = 0, .terms = 0, .exact = 1};
  }

 private:
  float byte_scale(int64_t row, int64_t block) {
    if (scaling_ == "static") return static_scale_[0];
    return bytes_.scale_for(groups_.largest(row, block), rounds_scales_);
  }

  uint8_t scale_as_byte(int64_t row, int64_t block) {
    if (format_ == "mxfp8") {
      const float scale = byte_scale(row, block);
      return std::isnan(scale) ? 0xFF : std::ilogb(scale) + 127;
    }
    const double largest = groups_.largest(row, block);
    if (format_ == "mxfp4") return mxfp4_scale(largest, rounds_scales_);
    return e4m3_.encode(global_scale_[0] * (static_cast<float>(largest) * (1.0F / 6)));
  }

  int fp4_code(int64_t element) {
    const uint8_t scale = scale_as_byte(element / k_, element % k_ / block_);
    if (format_ == "mxfp4") return mxfp4_code(x_[element], scale);
    const auto unit = static_cast<float>(e4m3_.decode(scale));
    return unit > 0 ? encode_e2m1(static_cast<float>(x_[element]) *
                                  (1 / (unit * (1 / global_scale_[0]))))
                    : 0;
  }

  double expected_scale(int64_t element) {
    if (scaling_ != "block") return byte_scale(element, 0);
    if (turns_scales_) return byte_scale(element % m_, element / m_);
    if (has_f32_scales_) return byte_scale(element / blocks_, element % blocks_);
    if (scale_bytes_.empty()) {
      scale_bytes_.assign(scale_count_, format_ == "nvfp4" ? 0 : 0x7F);
      for (int64_t i = 0; i < m_ * blocks_; ++i) {
        scale_bytes_[scale_byte(layout_, i / blocks_, i % blocks_, blocks_)] =
            scale_as_byte(i / blocks_, i % blocks_);
      }
    }
    return scale_bytes_[element];
  }

  bool is_exact_;
  int64_t m_;
  int64_t k_;
  std::string_view format_;
  bool is_bytes_;
  bool has_f32_scales_;
  std::string_view scaling_;
  int64_t block_;
  int64_t blocks_;
  bool turns_scales_;
  ScaleLayout layout_;
  bool rounds_scales_;
  ByteFormat bytes_;
  E4m3 e4m3_{"e4m3fn"};
  RealTensor x_;
  std::span<float> global_scale_;
  std::span<float> static_scale_;
  int64_t scale_count_;
  Groups groups_{x_, k_, scaling_, block_};
  std::vector<uint8_t> scale_bytes_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::Quantize)
