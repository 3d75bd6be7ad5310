// What moe must compute, in float64 but for h's rounding and the quantisers.
#include <map>
#include <numeric>

#include "../common/reference/gemm.hpp"

namespace pyhip_aot::reference {
namespace {

using Values = std::vector<double>;

struct Quantisation {
  std::string_view name;
  ByteFormat bytes;
  bool rounds_scales;

  bool is_mxfp4() const { return name.starts_with("mxfp4"); }
  bool is_of_weights() const {
    return name == "none" || name == "int4" || name.ends_with("_weights");
  }

  // Replaces the values by what the product sees. `largest` is the tensor's.
  void apply(Values& values, double largest) const {
    if (is_of_weights()) return;
    const size_t group = name == "mxfp4" ? 32 : (name == "fp8_block" ? 128 : values.size());
    for (size_t start = 0; start < values.size(); start += group) {
      const auto part = std::span(values).subspan(start, std::min(group, values.size() - start));
      const double own = name == "fp8_tensor" ? largest : largest_of(part);
      const float scale = bytes.scale_for(own, rounds_scales);
      const uint8_t byte = mxfp4_scale(own, rounds_scales);
      for (double& x : part) {
        x = is_mxfp4() ? decode_e2m1(mxfp4_code(x, byte)) * decode_e8m0(byte)
                       : bytes.decode(bytes.encode(x, scale)) * scale;
      }
    }
  }

  static double largest_of(std::span<const double> values) {
    double largest = 0;
    for (const double x : values) largest = std::max(largest, std::abs(x));
    return largest;
  }
};

// One of the two projections, for all the experts: n rows of k each.
class Projection {
 public:
  Projection(const Problem& problem, const Quantisation& quantisation, const std::string& number,
             int64_t n, int64_t k)
      : quantisation_(quantisation),
        n_(n),
        k_(k),
        rows_(problem.integer("experts") * n),
        is_shuffled_(problem.option("w_layout") == "shuffled"),
        wide_(problem, "w" + number),
        narrow_(problem.tensor<uint8_t>("w" + number)),
        fp4_(problem, "w" + number, k, quantisation.is_mxfp4() ? 32 : 16, is_shuffled_),
        int4_(problem, "w" + number, k),
        scales_(problem.tensor<float>("w" + number + "_scale")),
        alphas_(problem.tensor<float>("w" + number + "_alpha")),
        bias_(problem, "b" + number) {}

  // Weights of about 1/sqrt(k), so that the activation is used where it bends.
  void fill(Random& random) {
    const double size = 1 / std::sqrt(static_cast<double>(k_));
    const auto about = [&](double x) {
      return x * static_cast<double>(random.between(500, 1500)) / 1000;
    };
    const std::string_view name = quantisation_.name;
    bias_.fill(false, random);
    if (name == "none") return wide_.fill_normal(random, size);
    if (name == "int4") return int4_.fill(random, [&] { return about(size / 6); });
    if (quantisation_.is_mxfp4())
      return fp4_.fill(rows_, random,
                       [&] { return 126 + std::ilogb(size) + random.between(-1, 1); });
    for (float& alpha : alphas_) alpha = static_cast<float>(about(size / 64));
    if (name == "nvfp4_weights")
      return fp4_.fill(rows_, random, [&] { return e4m3_.encode(about(24)); });
    const float unit = name == "int8" ? 1.0F / 48 : 1.0F;
    std::array<uint8_t, 256> pool = {};
    for (uint8_t& code : pool) code = quantisation_.bytes.encode(random.normal(), unit);
    uint64_t bits = 0;
    for (size_t i = 0; i < narrow_.size(); ++i, bits >>= 8) {
      if (i % 8 == 0) bits = random.bits();
      narrow_[i] = pool[bits % pool.size()];
    }
    for (float& scale : scales_) scale = static_cast<float>(about(size * unit));
  }

  double project(int64_t expert, int64_t j, const Values& input) const {
    const int64_t row = (expert * n_) + j;
    Values weights(k_);
    if (quantisation_.is_mxfp4()) {
      fp4_.decode_row(row, weights, decode_e8m0);
    } else if (quantisation_.name == "nvfp4_weights") {
      const double alpha = alphas_.empty() ? 1 : alphas_[row / (rows_ / std::ssize(alphas_))];
      fp4_.decode_row(row, weights, [&](uint8_t scale) { return alpha * e4m3_.decode(scale); });
    } else if (quantisation_.name == "int4") {
      int4_.decode_row(row, weights);
    } else {
      for (int64_t l = 0; l < k_; ++l) weights[l] = weight(expert, j, l);
    }
    return std::inner_product(input.begin(), input.end(), weights.begin(), bias_[row]);
  }

 private:
  double weight(int64_t expert, int64_t j, int64_t l) const {
    const int64_t row = (expert * n_) + j;
    if (scales_.empty()) return wide_[weight_byte(is_shuffled_, row, 2 * l, 2 * k_) / 2];
    int64_t scale = quantisation_.name == "fp8_tensor" ? expert : row;
    if (quantisation_.name == "fp8_block")
      scale = (((expert * ((n_ + 127) / 128)) + (j / 128)) * ((k_ + 127) / 128)) + (l / 128);
    return quantisation_.bytes.decode(narrow_[weight_byte(is_shuffled_, row, l, k_)]) *
           scales_[scale];
  }

  const Quantisation& quantisation_;
  int64_t n_;
  int64_t k_;
  int64_t rows_;
  bool is_shuffled_;
  RealTensor wide_;
  std::span<uint8_t> narrow_;
  Fp4Tensor fp4_;
  Int4Tensor int4_;
  std::span<float> scales_;
  std::span<float> alphas_;
  RealTensor bias_;
  E4m3 e4m3_{"e4m3fn"};
};

class Moe {
 public:
  explicit Moe(const Problem& problem)
      : hidden_(problem.integer("hidden")),
        inter_(problem.integer("inter")),
        experts_(problem.integer("experts")),
        topk_(problem.integer("topk")),
        is_gated_(problem.integer("gated") != 0),
        activation_(problem.option("activation")),
        quantisation_{
            problem.option("quant"),
            ByteFormat(problem.option(problem.option("quant") == "int8" ? "quant" : "fp8_format")),
            problem.option("scale_rounding") == "pow2"},
        x_(problem, "x"),
        up_(problem, quantisation_, "1", (is_gated_ ? 2 : 1) * inter_, hidden_),
        down_(problem, quantisation_, "2", hidden_, inter_),
        ids_(problem.tensor<int32_t>("topk_ids")),
        weights_(problem.tensor<float>("topk_weight")),
        mask_(problem.tensor<int32_t>("expert_mask")) {}

  // Now and then an id is out of range, with a weight that would spoil any sum, and a token is
  // padding, with values that would spoil any scale.
  void make_inputs(Random& random) {
    x_.fill(false, random);
    up_.fill(random);
    down_.fill(random);
    const int64_t global = std::ssize(mask_);
    for (int64_t id = 0; id < global; ++id) {
      mask_[id] = id < experts_ ? 1 : 0;
      std::swap(mask_[id], mask_[random.between(0, id)]);
    }
    for (size_t slot = 0; slot < ids_.size(); ++slot) {
      const bool is_stray = slot % 37 == 5;
      ids_[slot] = static_cast<int32_t>(is_stray ? (slot % 2 == 0 ? -1 : global)
                                                 : random.between(0, global - 1));
      weights_[slot] =
          is_stray ? std::numeric_limits<float>::quiet_NaN() : static_cast<float>(random.normal());
    }
    for (int64_t token = 4; token < x_.size() / hidden_; token += 13) {
      std::ranges::fill(ids_.subspan(token * topk_, topk_), -1);
      for (int64_t l = 0; l < hidden_; ++l) x_.set((token * hidden_) + l, l % 2 == 0 ? 1e30 : NAN);
    }
  }

  Expected expect(std::string_view /*output*/, int64_t element) {
    const int64_t token = element / hidden_;
    if (token != token_) start_token(token);
    Expected sum;
    for (const auto& [slot, h] : h_)
      sum.add(weights_[slot] * down_.project(expert_of(slot), element % hidden_, h));
    return sum;
  }

  Tolerance tolerance(std::string_view /*output*/) const {
    const double norm = quantisation_.is_of_weights() ? 6e-3 : 2e-2;
    return {.norm = norm, .row_norm = 5 * norm};
  }

 private:
  int64_t expert_of(int64_t slot) const {
    const int32_t id = ids_[slot];
    if (id < 0 || id >= std::ssize(mask_) || mask_[id] == 0) return -1;
    return std::count(mask_.begin(), mask_.begin() + id, 1);
  }

  double activated(double gate, double up) const {
    if (activation_ != "swiglu") return activate(activation_, gate) * up;
    gate = std::min(gate, 7.0);
    return gate / (1 + std::exp(-1.702 * gate)) * (std::clamp(up, -7.0, 7.0) + 1);
  }

  // Of the token's live slots, before any quantising.
  std::map<int64_t, Values> hidden_values(int64_t token) const {
    Values x(hidden_);
    for (int64_t l = 0; l < hidden_; ++l) x[l] = x_[(token * hidden_) + l];
    quantisation_.apply(x, largest_x_);
    std::map<int64_t, Values> all;
    for (int64_t slot = token * topk_; slot < (token + 1) * topk_; ++slot) {
      const int64_t expert = expert_of(slot);
      for (int64_t j = 0; j < inter_ && expert >= 0; ++j) {
        const double up = is_gated_ ? up_.project(expert, inter_ + j, x) : 1;
        all[slot].push_back(x_.rounded(activated(up_.project(expert, j, x), up)));
      }
    }
    return all;
  }

  void start_token(int64_t token) {
    if (token_ < 0 && quantisation_.name == "fp8_tensor") {
      for (int64_t slot = 0; slot < std::ssize(ids_); ++slot) {
        if (expert_of(slot) < 0) continue;
        const int64_t first = slot / topk_ * hidden_;
        largest_x_ = std::max(largest_x_, largest_magnitude(x_, first, first + hidden_));
      }
      for (int64_t other = 0; other < x_.size() / hidden_; ++other) {
        for (const auto& [slot, h] : hidden_values(other))
          largest_h_ = std::max(largest_h_, Quantisation::largest_of(h));
      }
    }
    token_ = token;
    h_ = hidden_values(token);
    for (auto& [slot, h] : h_) quantisation_.apply(h, largest_h_);
  }

  int64_t hidden_;
  int64_t inter_;
  int64_t experts_;
  int64_t topk_;
  bool is_gated_;
  std::string_view activation_;
  Quantisation quantisation_;
  RealTensor x_;
  Projection up_;
  Projection down_;
  std::span<int32_t> ids_;
  std::span<float> weights_;
  std::span<int32_t> mask_;
  double largest_x_ = 0;
  double largest_h_ = 0;
  int64_t token_ = -1;
  std::map<int64_t, Values> h_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::Moe)
