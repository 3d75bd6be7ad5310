#include "tools/model/rotation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "tools/model/json.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

class RotationReader {
 public:
  RotationReader(const ConfigJson& parameters, int64_t channels, const RotationDefaults& defaults)
      : parameters_(parameters),
        channels_(static_cast<double>(channels)),
        theta_(positive("rope_theta", defaults.theta)),
        context_(static_cast<double>(defaults.context)),
        original_context_(static_cast<double>(defaults.original_context)) {
    for (int64_t channel = 0; channel + 1 < channels; channel += 2)
      rotation_.frequencies.push_back(std::pow(theta_, -static_cast<double>(channel) / channels_));
  }

  Rotation read() {
    const std::string type = word_at(parameters_, {"rope_type", "type"});
    if (type == "linear") {
      slow_down([](double /*pair*/, double /*frequency*/) { return 1; }, positive("factor"));
    } else if (type == "llama3") {
      llama3();
    } else if (type == "yarn") {
      yarn();
    } else if (type == "longrope" || type == "su") {
      longrope();
    } else if (!type.empty() && type != "default" && type != "dynamic") {
      // Dynamic scaling begins past the context, where no sequence may go.
      refuse("the rope_scaling {} is not known", type);
    }
    if (!type.empty() && type != "default" && given("mscale_all_dim"))
      rotation_.latent_score_gain = std::pow(yarn_gain(positive("mscale_all_dim")), 2);
    return rotation_;
  }

 private:
  bool given(const char* key) const {
    const ConfigJson& value = first_of(parameters_, {key});
    return !value.is_null() && value != 0;
  }

  double positive(const char* key, double otherwise = 0) const {
    const ConfigJson value = given(key) ? parameters_[key] : ConfigJson(otherwise);
    if (!value.is_number() || value <= 0) refuse("the rotation needs a positive {}", key);
    return value;
  }

  double original_context() const {
    return original_context_ > 0 ? original_context_
                                 : positive("original_max_position_embeddings", context_);
  }

  double factor() const { return positive("factor", context_ / original_context()); }
  double yarn_gain(double weight) const {
    return 1 + (0.1 * weight * std::log(std::max(factor(), 1.0)));
  }

  // share(pair, frequency) is how much of a frequency is slowed, from none at 0 to all at 1.
  template <class Share>
  void slow_down(const Share& share, double factor) {
    double pair = 0;
    for (double& frequency : rotation_.frequencies) {
      const double slowed = std::clamp<double>(share(pair++, frequency), 0, 1);
      frequency *= 1 - slowed + (slowed / factor);
    }
  }

  void llama3() {
    const double fewest_turns = positive("low_freq_factor");
    const double most_turns = std::max(positive("high_freq_factor"), fewest_turns + 1e-9);
    const auto share = [&](double /*pair*/, double frequency) {
      return (most_turns - (original_context() * frequency / kTurn)) / (most_turns - fewest_turns);
    };
    slow_down(share, positive("factor"));
  }

  void yarn() {
    const auto pair_that_makes = [&](double turns) {
      return channels_ / 2 * std::log(original_context() / (turns * kTurn)) / std::log(theta_);
    };
    double first = pair_that_makes(positive("beta_fast", 32));
    double last = pair_that_makes(positive("beta_slow", 1));
    if (first_of(parameters_, {"truncate"}) != false) {
      first = std::floor(first);
      last = std::ceil(last);
    }
    first = std::max(first, 0.0);
    last = std::min(last, channels_ - 1);
    const double span = last == first ? 0.001 : last - first;
    slow_down([&](double pair, double /*frequency*/) { return (pair - first) / span; }, factor());
    const bool has_both = given("mscale") && given("mscale_all_dim");
    rotation_.gain =
        positive("attention_factor",
                 has_both ? yarn_gain(positive("mscale")) / yarn_gain(positive("mscale_all_dim"))
                          : yarn_gain(1));
    rotation_.context = static_cast<int64_t>(std::min(original_context() * factor(), 1e9));
  }

  std::vector<double> divided_by(const char* key) const {
    const ConfigJson& divisors = first_of(parameters_, {key});
    std::vector<double> frequencies = rotation_.frequencies;
    const auto is_positive = [](const ConfigJson& value) { return value.is_number() && value > 0; };
    if (!divisors.is_array() || divisors.size() != frequencies.size() ||
        !std::all_of(divisors.begin(), divisors.end(), is_positive))
      refuse("{} must list {} positive numbers", key, frequencies.size());
    for (size_t i = 0; i < frequencies.size(); ++i) frequencies[i] /= divisors[i].get<double>();
    return frequencies;
  }

  void longrope() {
    rotation_.long_frequencies = divided_by("long_factor");
    rotation_.frequencies = divided_by("short_factor");
    rotation_.longest_short = static_cast<int64_t>(std::min(original_context(), 1e9));
    rotation_.gain =
        positive("attention_factor",
                 std::sqrt(1 + (std::log(std::max(factor(), 1.0)) / std::log(original_context()))));
  }

  const ConfigJson& parameters_;
  double channels_;
  double theta_;
  double context_;
  double original_context_;
  Rotation rotation_;
};

}  // namespace

Rotation read_rotation(const ConfigJson& parameters, int64_t channels,
                       const RotationDefaults& defaults) {
  Rotation rotation = RotationReader(parameters, channels, defaults).read();
  const std::vector<std::string> unknown = unknown_keys(
      parameters,
      split("type rope_type rope_theta partial_rotary_factor factor attention_factor "
            "original_max_position_embeddings low_freq_factor high_freq_factor "
            "beta_fast beta_slow truncate mscale mscale_all_dim short_factor long_factor",
            " "));
  if (!unknown.empty()) refuse("{} of the rope_scaling is not known", join(unknown));
  return rotation;
}

}  // namespace pyhip_aot::tools
