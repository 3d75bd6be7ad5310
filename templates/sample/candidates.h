// The tokens of a row whose logits reach a least one. The segments' tops say where to look. If the
// tokens are few they are listed once, and otherwise read again for each pass.
#pragma once

#include "sample/request.h"

namespace pyhip_aot::device::sample {

struct CandidateLists {
  static constexpr u32 most_segments = 8192, most_tokens = 4096;

  struct alignas(8) Token {
    f32 logit;
    u32 id;
  };

  Token tokens[most_tokens];
  u16 segments[most_segments];
  u32 counts[2];
};

template <i32 threads>
class Candidates {
 public:
  // For the whole block. for_each_summary(visit) calls visit(summary, its number).
  template <class ForEachSummary>
  PYHIP_DEVICE Candidates(CandidateLists& lists, const Logits& logits, u32 row, f32 least,
                          const ForEachSummary& for_each_summary)
      : lists_(lists), logits_(logits), row_(row), least_(least) {
    if (thread_id() < 2) store_shared(&lists.counts[thread_id()], 0U);
    barrier();
    for_each_summary([&](const Summary& summary, u32 number) {
      if (summary.top >= least)
        store_shared(&lists.segments[add_shared(&lists.counts[0], 1)], static_cast<u16>(number));
    });
    barrier();
    segments_ = load_shared<u32>(&lists.counts[0]);
    if (segments_ * segment_tokens >= static_cast<u32>(logits.k)) return;  // nothing was ruled out
    read([&](f32 logit, u32 id) {
      const u32 at = add_shared(&lists.counts[1], 1);
      if (at < lists.most_tokens) store_shared(&lists.tokens[at], CandidateLists::Token{logit, id});
    });
    barrier();
    tokens_ = load_shared<u32>(&lists.counts[1]);
  }

  // Calls visit(logit, id) for the thread's share.
  template <class Visit>
  PYHIP_DEVICE void for_each(const Visit& visit) const {
    if (tokens_ > CandidateLists::most_tokens) return read(visit);
    PYHIP_NO_UNROLL
    for (u32 i = thread_id(); i < tokens_; i += threads) {
      const auto token = load_shared<CandidateLists::Token>(&lists_.tokens[i]);
      visit(token.logit, token.id);
    }
  }

 private:
  template <class Visit>
  PYHIP_DEVICE void read(const Visit& visit) const {
    PYHIP_NO_UNROLL
    for (u32 i = thread_id(); i < segments_ * segment_eights; i += threads) {
      const u32 first = load_shared<u16>(&lists_.segments[i / segment_eights]) * segment_tokens +
                        i % segment_eights * 8;
      const auto values = logits_.eight(row_, first);
      PYHIP_UNROLL
      for (u32 j = 0; j < values.size; ++j) {
        if (values[j] >= least_) visit(values[j], first + j);
      }
    }
  }

  CandidateLists& lists_;
  Logits logits_;
  u32 row_;
  f32 least_;
  u32 segments_ = 0;
  u32 tokens_ = ~0U;
};

}  // namespace pyhip_aot::device::sample
