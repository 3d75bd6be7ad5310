// The angles by which a layer turns its queries and keys, under each rope_scaling.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <vector>

namespace pyhip_aot::tools {

struct Rotation {
  std::vector<double> frequencies;  // in radians a position, for each pair of channels
  double gain = 1;                  // on cosines and sines
  double latent_score_gain = 1;     // on the scores of latent attention
  int64_t context = 0;              // the longest sequence, where the scaling says
  // LongRoPE has other frequencies for sequences longer than this.
  int64_t longest_short = INT64_MAX;
  std::vector<double> long_frequencies;

  bool operator==(const Rotation&) const = default;
};

struct RotationDefaults {
  double theta;
  int64_t context;
  int64_t original_context;  // overrules the parameters', unless it is 0
};

// `parameters` is a configuration's rope_parameters. Refuses a type or a key that it does not know.
Rotation read_rotation(const nlohmann::json& parameters, int64_t channels,
                       const RotationDefaults& defaults);

}  // namespace pyhip_aot::tools
