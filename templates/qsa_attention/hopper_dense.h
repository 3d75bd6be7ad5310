// qsa_attention as causal attention under a mask of the keys that each token names. In a prompt of
// some thousands of tokens, sharing every key among 128 rows costs less than gathering each
// token's.
#pragma once

#include "attention/hopper_forward.h"
#include "qsa_attention/marks.h"

namespace pyhip_aot::device::attention {

template <class Config>
class MarkedKeys {
  static constexpr i32 words = cdiv(Config::block_n, 32);
  static_assert(Config::block_m <= 128 && Config::block_n <= marks_lead - 32);

 public:
  struct From {
    u32 bits[words];
    PYHIP_DEVICE bool holds(i32 key) const { return (bits[key / 32] >> key % 32 & 1) != 0; }
  };

  struct Seen {
    const i32* marks;

    PYHIP_DEVICE From from(i32 origin) const {
      const u32 bit = marks_lead + origin;
      const i32* first = marks + bit / 32;
      From seen{};
      PYHIP_UNROLL
      for (i32 i = 0; i < words; ++i) {
        const u64 both = u64{load_global<u32>(first + i + 1)} << 32 | load_global<u32>(first + i);
        seen.bits[i] = static_cast<u32>(both >> bit % 32);
      }
      return seen;
    }
  };

  PYHIP_DEVICE MarkedKeys(const typename Config::Arguments& p, const Job<Config::block_m>& job)
      : range_(job.mask(p).range()),
        marks_(p.marks + i64{job.queries.first} * p.mark_words),
        row_words_(p.mark_words) {}

  PYHIP_DEVICE KeyRange range() const {
    return range_.end <= most_marked_keys ? range_ : KeyRange{};
  }

  PYHIP_DEVICE bool shows_all(i32 /*first_key*/, i32 /*count*/) const { return false; }

  PYHIP_DEVICE Seen seen_by(i32 token) const { return {marks_ + i64{token} * row_words_}; }

 private:
  KeyRange range_;
  const i32* marks_;
  i32 row_words_;
};

template <class Config>
using Dense = WgmmaForward<Config, MarkedKeys<Config>>;

}  // namespace pyhip_aot::device::attention
