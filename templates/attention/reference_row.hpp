// What the references of the attention ops share: one query's result, and inputs that test it.
#pragma once

#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {

class AttentionRow {
 public:
  // Forgets the last row. A sink of -inf is none.
  void start(double sink = -kInfinity) {
    sink_ = largest_ = sink;
    keys_.clear();
  }

  // `value_at` is the caller's own note of where the key's value lies.
  void add_key(double score, int64_t value_at) {
    keys_.push_back({score, 0, value_at});
    largest_ = std::max(largest_, score);
  }

  void finish() {
    lse_ = largest_;
    if (largest_ == -kInfinity) return;
    double sum = std::exp(sink_ - largest_);
    for (const Key& key : keys_) sum += std::exp(key.score - largest_);
    lse_ += std::log(sum);
    for (Key& key : keys_) key.weight = std::exp(key.score - lse_);
  }

  // value_of(value_at) gives one channel of a value.
  template <class ValueOf>
  Expected output(const ValueOf& value_of) const {
    Expected sum;
    for (const Key& key : keys_) sum.add(key.weight * value_of(key.value_at));
    return sum;
  }

  // Within 1e-3, and 1e-5 of itself.
  Expected lse() const { return {lse_, 100 + (std::isfinite(lse_) ? std::abs(lse_) : 0)}; }

  static Tolerance tolerance(std::string_view output, const RealTensor& o) {
    if (output == "lse") return {.norm = kInfinity, .terms = 1e-5};
    return {.norm = o.by_dtype(6e-3, 1e-3, 0), .terms = o.by_dtype(0x1p-7, 0x1p-10, 0)};
  }

 private:
  struct Key {
    double score;
    double weight;
    int64_t value_at;
  };

  double sink_ = 0;
  double largest_ = 0;
  double lse_ = 0;
  std::vector<Key> keys_;
};

// No attention is exact. Those inputs have large logits instead: a few keys take most of each row,
// and one that is dropped or out of place shows.
inline double query_deviation(const Problem& problem) { return problem.wants_exact() ? 8 : 1; }

// Under large logits, values are of about one size. Large outputs are also compared with another
// kernel's, by one tolerance for all their elements.
inline void fill_values(RealTensor& values, const Problem& problem, Random& random) {
  if (!problem.wants_exact()) return values.fill_normal(random);
  values.fill_with(random, [&] {
    const double size = 1 + (0.08 * random.normal());
    return random.between(0, 1) == 0 ? size : -size;
  });
}

// Every other head has no sink.
inline void fill_sinks(RealTensor& sinks, Random& random) {
  for (int64_t head = 0; head < sinks.size(); ++head) {
    sinks.set(head, head % 2 == 0 ? -kInfinity : 2 + random.normal());
  }
}

// Shares out as many of `rows` as fit among sequences of at most `longest`. The second is as short
// as it can be.
inline void fill_starts(std::span<int32_t> starts, int64_t rows, int64_t longest, Random& random) {
  const int64_t batch = std::ssize(starts) - 1;
  int64_t left = std::min(rows, batch * longest);
  for (int64_t b = 0; b < batch; ++b) {
    const int64_t least = std::max<int64_t>(left - ((batch - 1 - b) * longest), 0);
    const int64_t most = std::max(least, std::min({left, longest, 2 * left / (batch - b)}));
    const int64_t length = b == 1 ? least : random.between(least, most);
    starts[b + 1] = static_cast<int32_t>(starts[b] + length);
    left -= length;
  }
}

// The sequence that owns `row`, or the number of sequences if none does.
inline int64_t sequence_of(std::span<const int32_t> starts, int64_t row) {
  return std::upper_bound(starts.begin(), starts.end(), row) - starts.begin() - 1;
}

}  // namespace pyhip_aot::reference
