// The second pass of sample, with a block for each row.
#pragma once

#include "sample/candidates.h"
#include "sample/cut.h"

namespace pyhip_aot::device::sample {

template <class Config>
class Choose {
  using Arguments = typename Config::Arguments;

 public:
  struct Shared {
    Together<Config::threads> together;
    CandidateLists lists;
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    if (block_number() < static_cast<u32>(p.rows)) Choose(p, shared).choose();
  }

 private:
  // Masses count in 2^-32 of the top logit's weight, and shares in 2^-31 of a whole.
  static constexpr f32 mass_unit = 0x1p32F, whole_share = 0x1p31F;

  PYHIP_DEVICE Choose(const Arguments& p, Shared& shared)
      : p_(p),
        shared_(shared),
        request_(p, block_number()),
        spare_bits_(p.dtype == symbol("f32")    ? 0
                    : p.dtype == symbol("fp16") ? 13
                                                : 16) {}

  PYHIP_DEVICE void choose() {
    const u64 best = over_summaries(
        Largest{}, [](const Summary& s, u32 /*number*/) { return ranked(s.top, s.winner); });
    top_ = value_in(best);
    u32 id = top_ == -infinity ? 0 : id_in(best);
    if (!request_.is_greedy && top_ != -infinity)
      id = request_.filters() ? filtered_winner() : winner();
    if (thread_id() == 0) store_global(p_.ids + block_number(), id);
    if (p_.logprobs != nullptr) store_logprob(id);
  }

  PYHIP_DEVICE u32 winner() {
    return id_in(over_summaries(Largest{}, [&](const Summary& s, u32 /*number*/) {
      return ranked(s.speed * weight(s.top), s.winner);
    }));
  }

  // The segments' tops are some of the tokens, so a cut among them lies no higher than among all.
  PYHIP_DEVICE u32 filtered_winner() {
    const u32 top_k = request_.top_k;
    u32 least = key_of(-infinity) + 1;
    f32 needless_weight = 0;  // a whole row of tokens that weigh less would fit in what top_p drops
    if (top_k == 0 && request_.has_top_p()) {
      const u64 mass = over_summaries(
          Sum{}, [&](const Summary& s, u32 /*number*/) { return as_mass(s.mass * weight(s.top)); });
      set_whole(mass);
      needless_weight = min(1 - request_.top_p, 1.0F) * static_cast<f32>(mass) / mass_unit /
                        static_cast<f32>(p_.vocab);
    }
    if (top_k != 0 || request_.has_top_p()) {
      least = cut(least, top_k, [&](const auto& visit) {
                for_each_summary([&](const Summary& s, u32 number) { visit(s.top, number); });
              }).key;
    }
    // Tokens under min_p still count in the mass of the top k.
    if (top_k == 0) least = max(least, key_under(max(request_.min_p, needless_weight)));
    const Candidates<Config::threads> candidates(
        shared_.lists, {p_.logits, p_.ld_logits, p_.vocab, p_.dtype}, block_number(),
        logit_of(least), [&](const auto& visit) { for_each_summary(visit); });
    const auto for_each = [&](const auto& visit) { candidates.for_each(visit); };

    Cut last{least, 0, 0, 0};
    PYHIP_NO_UNROLL
    for (u32 count = top_k; count != 0 || request_.has_top_p(); count = 0) {
      last = cut(last.key, count, for_each);
      if (count == 0 || !request_.has_top_p()) break;
      u64 mass = 0;
      for_each([&](f32 logit, u32 /*id*/) {
        mass += key_of(logit) >= last.key ? as_mass(weight(logit)) : 0;
      });
      set_whole(shared_.together.joined(mass, Sum{}));
    }
    const u32 last_id = request_.has_top_p() && last.at != 0 ? last_of_equals(last, for_each) : ~0U;

    u64 best = 0;
    for_each([&](f32 logit, u32 id) {
      const bool is_kept = key_of(logit) > last.key || (key_of(logit) == last.key && id <= last_id);
      if (is_kept && weight(logit) >= request_.min_p)
        best = max(best, ranked(request_.speed(id, weight(logit)), id));
    });
    return id_in(shared_.together.joined(best, Largest{}));
  }

  // Where the tokens from key `least` up reach `count`, or if that is 0, top_p.
  template <class ForEach>
  PYHIP_DEVICE Cut cut(u32 least, u32 count, const ForEach& for_each) {
    return shared_.together.cut(
        least, key_of(top_), count != 0 ? count : wanted_share(), [&](const auto& add) {
          for_each([&](f32 logit, u32 /*id*/) {
            add(key_of(logit), [&] { return count != 0 ? 1 : share_of(logit); });
          });
        });
  }

  // top_p takes no more of the equally likely tokens at its cut than it needs, lowest ids first.
  template <class ForEach>
  PYHIP_DEVICE u32 last_of_equals(const Cut& last, const ForEach& for_each) {
    const u32 each = share_of(logit_of(last.key));
    const u32 needed = cdiv(wanted_share() - last.above, each);
    if (needed * each >= last.at) return ~0U;
    return ~shared_.together
                .cut(~static_cast<u32>(p_.vocab - 1), ~0U, needed,
                     [&](const auto& add) {
                       for_each([&](f32 logit, u32 id) {
                         if (key_of(logit) == last.key) add(~id, [] { return 1U; });
                       });
                     })
                .key;
  }

  PYHIP_DEVICE void store_logprob(u32 id) {
    const f32* masses = p_.plain_masses + i64{block_number()} * p_.segments;
    const u64 mass = over_summaries(Sum{}, [&](const Summary& s, u32 number) {
      return as_mass(load_global<f32>(masses + number) * weight_of(s.top, top_, log2_e));
    });
    if (thread_id() != 0) return;
    const f32 logit = load_real(p_.logits, p_.dtype, block_number() * p_.ld_logits + id);
    const f32 below_top = top_ == -infinity ? top_ : (logit == top_ ? 0.0F : logit - top_);
    store_global(p_.logprobs + block_number(),
                 below_top - log2(static_cast<f32>(mass) / mass_unit) / log2_e);
  }

  template <class Visit>
  PYHIP_DEVICE void for_each_summary(const Visit& visit) const {
    const Summary* summaries =
        static_cast<const Summary*>(p_.summaries) + i64{block_number()} * p_.segments;
    PYHIP_NO_UNROLL
    for (i32 i = thread_id(); i < p_.segments; i += Config::threads)
      visit(load_global<Summary>(summaries + i), i);
  }

  template <class Join, class ValueOf>
  PYHIP_DEVICE u64 over_summaries(const Join& join, const ValueOf& value_of) {
    u64 own = 0;
    for_each_summary(
        [&](const Summary& summary, u32 number) { own = join(own, value_of(summary, number)); });
    return shared_.together.joined(own, join);
  }

  // A key leaves out the bits that the logits' type lacks, which saves rounds of a cut.
  PYHIP_DEVICE u32 key_of(f32 logit) const { return ordered(logit) >> spare_bits_; }
  PYHIP_DEVICE f32 logit_of(u32 key) const {
    return bit_cast<f32>(bit_cast<u32>(from_ordered(key << spare_bits_)) >> spare_bits_
                                                                                << spare_bits_);
  }

  PYHIP_DEVICE u32 key_under(f32 weight) const {
    return key_of(Largest{}(top_ + log2(0.999F * weight) / request_.rate, -infinity));
  }

  PYHIP_DEVICE f32 weight(f32 logit) const { return weight_of(logit, top_, request_.rate); }
  static PYHIP_DEVICE u64 as_mass(f32 weight) { return static_cast<u64>(weight * mass_unit); }
  PYHIP_DEVICE void set_whole(u64 mass) {
    top_share_ = whole_share * mass_unit / static_cast<f32>(mass);
  }
  PYHIP_DEVICE u32 share_of(f32 logit) const {
    return static_cast<u32>(weight(logit) * top_share_ + 0.5F);
  }
  PYHIP_DEVICE u32 wanted_share() const {
    return static_cast<u32>(max(request_.top_p * whole_share, 1.0F));
  }

  const Arguments& p_;
  Shared& shared_;
  Request request_;
  u32 spare_bits_;
  f32 top_ = 0;
  f32 top_share_ = 0;
};

}  // namespace pyhip_aot::device::sample
