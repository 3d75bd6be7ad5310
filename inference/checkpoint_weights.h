// A model's weights from its checkpoint.
#pragma once

#include "inference/checkpoint.h"
#include "inference/loader.h"

namespace pyhip_aot::inference {

class CheckpointWeights final : public WeightSource {
 public:
  explicit CheckpointWeights(const fs::path& folder) : checkpoint_(folder) {}

  // A checkpoint whose embedding is tied may hold it as the head, or hold a head all the same.
  void settle_tie(tools::Model& model) const;

  // For Step::joins_own_terms.
  bool agrees_where_joined(const std::vector<tools::Call>& calls) const;

  // After loading: a tensor of the model that no call took shows that the model is not as
  // described.
  void require_all_used(const tools::Model& model) const;

  void write(const tools::Matrix& matrix, WeightWriter& out) const override;
  void write(const tools::ExpertMatrices& all, int64_t expert, WeightWriter& out) const override;
  void write(const tools::HeadRows& rows, WeightWriter& out) const override;
  void write(const tools::Vector& vector, WeightWriter& out) const override;

 private:
  void write_interleaved(const tools::ExpertMatrices& all, int64_t expert, WeightWriter& out) const;

  Checkpoint checkpoint_;
};

}  // namespace pyhip_aot::inference
