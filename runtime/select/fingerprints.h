// A set of hashes in fixed memory, which threads share without a lock.
#pragma once

#include "runtime/word_cache.h"

namespace pyhip_aot::runtime {

class Fingerprints {
 public:
  static constexpr uint32_t kMost = 1U << 16;

  bool is_full() const { return count_ >= kMost; }

  // Whether it was added: it is new, and there was room.
  bool add(uint64_t fingerprint) {
    const auto mark = static_cast<int64_t>(fingerprint | 1U);
    for (uint64_t slot = fingerprint >> 32; !is_full(); ++slot) {
      int64_t found = 0;
      if (slots_[slot % kSlots].compare_exchange_strong(found, mark)) {
        ++count_;
        return true;
      }
      if (found == mark) break;
    }
    return false;
  }

 private:
  static constexpr uint32_t kSlots = 2 * kMost;

  LazyWords slots_{kSlots};
  std::atomic<uint32_t> count_ = 0;
};

}  // namespace pyhip_aot::runtime
