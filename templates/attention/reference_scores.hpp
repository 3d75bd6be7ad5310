// What the references of attention and paged_attention share: which keys a query sees, and its
// scores' cap and bias.
#pragma once

#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {

class ScoreRules {
 public:
  struct Query {
    int64_t sequence;
    int64_t token;  // counted through the batch
    int64_t head;
    int64_t position;  // among the sequence's keys
    int64_t queries;   // of the sequence, as is the next
    int64_t keys;
  };

  ScoreRules(const Problem& problem, bool is_causal)
      : problem_(problem),
        is_causal_(is_causal),
        window_(problem.integer("window_left")),
        chunk_(problem.integer("chunk")),
        softcap_(problem.scalar("softcap")),
        slopes_(problem, "alibi_slopes"),
        key_starts_(problem.tensor<int32_t>("key_starts")),
        drafts_(problem.tensor<uint64_t>("draft_mask")) {}

  // The optional tensors go with a soft cap. Other problems check, and time, the usual path.
  void make_inputs(Random& random) {
    if (softcap_ == 0) {
      for (const char* name : {"alibi_slopes", "key_starts", "draft_mask"})
        problem_.leave_out(name);
    }
    for (int64_t head = 0; head < slopes_.size(); ++head)
      slopes_.set(head, std::exp2(-2 - (head % 7)));
    for (int32_t& start : key_starts_) start = static_cast<int32_t>(random.between(0, 20));
    for (uint64_t& bits : drafts_) bits = random.bits();
  }

  // No key outside these is seen.
  int64_t first_key(const Query& query) const {
    return window_ < 0 ? 0 : std::max<int64_t>(query.position - window_, 0);
  }
  int64_t last_key(const Query& query) const {
    return is_causal_ ? query.position : query.keys - 1;
  }

  bool hides(const Query& query, int64_t key) const {
    if (chunk_ > 0 && (query.position < 0 || key / chunk_ != query.position / chunk_)) return true;
    if (!key_starts_.empty() && key < key_starts_[query.sequence]) return true;
    const int64_t draft = key - (query.keys - query.queries);
    return !drafts_.empty() && query.queries <= 64 && draft >= 0 &&
           (drafts_[query.token] >> draft & 1) == 0;
  }

  double changed(double score, const Query& query, int64_t key) const {
    if (softcap_ != 0) score = softcap_ * std::tanh(score / softcap_);
    if (slopes_.size() == 0) return score;
    return score - (slopes_[query.head] * static_cast<double>(std::abs(query.position - key)));
  }

 private:
  Problem problem_;
  bool is_causal_;
  int64_t window_;
  int64_t chunk_;
  double softcap_;
  RealTensor slopes_;
  std::span<int32_t> key_starts_;
  std::span<uint64_t> drafts_;
};

}  // namespace pyhip_aot::reference
