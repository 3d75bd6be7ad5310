// Seeded weights in each format, for timing a model without its checkpoint. A product keeps the
// size of what it multiplies.
#pragma once

#include "inference/loader.h"

namespace pyhip_aot::inference {

std::vector<float> normal_numbers(uint64_t seed, int64_t count, float deviation, float mean = 0);

class RandomWeights final : public WeightSource {
 public:
  explicit RandomWeights(uint64_t seed) : seed_(seed) {}

  void write(const tools::Matrix& matrix, WeightWriter& out) const override;
  void write(const tools::ExpertMatrices& all, int64_t expert, WeightWriter& out) const override;
  void write(const tools::HeadRows& rows, WeightWriter& out) const override;
  void write(const tools::Vector& vector, WeightWriter& out) const override;

 private:
  uint64_t seed_of(const std::string& name) const { return seed_ + std::hash<std::string>()(name); }

  uint64_t seed_;
};

}  // namespace pyhip_aot::inference
