#include "inference/random_weights.h"

#include <cmath>
#include <numeric>

#include "pyhip_aot/reference_numbers.hpp"

namespace pyhip_aot::inference {

using namespace tools;

namespace {

// Numbers repeat after this many, which is prime so that no two rows are alike.
constexpr int64_t kPeriod = 65521;

class OperandFiller {
 public:
  OperandFiller(WeightWriter& out, uint64_t seed) : out_(out), random_(seed) {}

  void normal(const std::string& operand, float deviation, float mean = 0) {
    if (!out_.takes(operand)) return;
    out_.fill_with(operand, encoded(normal_numbers(random_.bits(), count(operand), deviation, mean),
                                    out_.dtype(operand)));
  }

  // Each from `least` to `most`, with any of the bits of `signs` set besides.
  void bytes(const std::string& operand, int64_t least, int64_t most, uint8_t signs = 0) {
    Bytes drawn(count(operand));
    for (std::byte& byte : drawn)
      byte = static_cast<std::byte>(random_.between(least, most) | (random_.bits() & signs));
    out_.fill_with(operand, drawn);
  }

  void matrix(const Matrix& matrix) {
    using enum Scheme::Weights;
    const Scheme::Weights weights = matrix.scheme.weights;
    const auto deviation = static_cast<float>(1 / std::sqrt(matrix.k));
    if (weights == kPlain) {
      normal("", deviation);
    } else if (out_.dtype("").starts_with("e4m3")) {
      bytes("", 0x28, 0x47, 0x80);
      scales(deviation / (out_.dtype("") == "e4m3fn" ? 1.6F : 0.8F));
    } else {
      bytes("", 0, 255);
      scales(deviation / (weights == kInt4 ? 4.6F : out_.dtype("") == "i8" ? 74 : 2.9F));
    }
    bytes("_zero", 7, 8);
    normal("_bias", 0.2F);
    std::vector<float> order(matrix.k);
    std::iota(order.rbegin(), order.rend(), 0.0F);
    out_.append_reals("_order", order);
  }

 private:
  int64_t count(const std::string& operand) const { return std::min(out_.room(operand), kPeriod); }

  void scales(float typical) {
    if (out_.dtype("_scale") == "u8") {
      const int64_t exponent = 127 + std::lround(std::log2(typical));
      bytes("_scale", exponent - 1, exponent);
    } else if (out_.dtype("_scale") == "e4m3fn") {
      bytes("_scale", 0x34, 0x3B);
      normal("_alpha", 0, typical);
    } else {
      normal("_scale", typical / 5, typical);
    }
  }

  WeightWriter& out_;
  reference::Random random_;
};

}  // namespace

std::vector<float> normal_numbers(uint64_t seed, int64_t count, float deviation, float mean) {
  reference::Random random(seed);
  std::vector<float> numbers(count);
  for (float& number : numbers) number = mean + (deviation * static_cast<float>(random.normal()));
  return numbers;
}

void RandomWeights::write(const Matrix& matrix, WeightWriter& out) const {
  OperandFiller(out, seed_of(matrix.parts[0].module)).matrix(matrix);
}

void RandomWeights::write(const ExpertMatrices& all, int64_t expert, WeightWriter& out) const {
  OperandFiller(out, seed_of(all.first.parts[0].module + std::to_string(expert))).matrix(all.first);
}

void RandomWeights::write(const HeadRows& rows, WeightWriter& out) const {
  OperandFiller(out, seed_of(rows.whole.parts[0].module + std::to_string(rows.first)))
      .normal("", static_cast<float>(1 / std::sqrt(rows.whole.k)));
}

void RandomWeights::write(const Vector& vector, WeightWriter& out) const {
  OperandFiller(out, seed_of(vector.tensor))
      .normal("", 0.1F * (1 + vector.typical), vector.typical);
}

}  // namespace pyhip_aot::inference
