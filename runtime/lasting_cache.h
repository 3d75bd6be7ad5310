// Remembers a fixed number of results for good. An entry never changes once it is published, so
// readers compare and copy it in whole vectors, which WordCache's atomic words forbid.
#pragma once

#include <cstring>

#include "runtime/word_cache.h"

namespace pyhip_aot::runtime {

class LastingCache {
 public:
  LastingCache(uint32_t key_words, uint32_t value_words)
      : key_words_(key_words),
        entry_words_(key_words + value_words),
        entries_(kMost * entry_words_) {}

  bool find(uint64_t hash, const int64_t* key, std::span<int64_t> value) const {
    for (uint64_t probe = hash;; ++probe) {
      const uint64_t tag = tags_[probe % kTags].load(std::memory_order_acquire);
      if (tag == 0) return false;
      if ((tag ^ hash) >= kTags) continue;
      const int64_t* entry = entries_.data() + (((tag % kTags) - 1) * entry_words_);
      if (std::memcmp(entry, key, key_words_ * sizeof(int64_t)) != 0) continue;
      std::memcpy(value.data(), entry + key_words_, value.size_bytes());
      return true;
    }
  }

  // False once it is full.
  bool insert(uint64_t hash, const int64_t* key, std::span<const int64_t> value) {
    const uint64_t number = claimed_.fetch_add(1, std::memory_order_relaxed);
    if (number >= kMost) return false;
    int64_t* entry = entries_.data() + (number * entry_words_);
    std::memcpy(entry, key, key_words_ * sizeof(int64_t));
    std::memcpy(entry + key_words_, value.data(), value.size_bytes());
    const auto tag = static_cast<int64_t>((hash / kTags * kTags) + number + 1);
    for (uint64_t probe = hash;; ++probe) {
      int64_t empty = 0;
      if (tags_[probe % kTags].compare_exchange_strong(empty, tag)) return true;
    }
  }

 private:
  static constexpr uint64_t kMost = 1024;
  static constexpr uint64_t kTags = 4 * kMost;  // so every search soon meets an empty one

  size_t key_words_;
  size_t entry_words_;
  LazyWords entries_;
  LazyWords tags_{kTags};  // a hash's high bits over an entry's number, counted from 1
  std::atomic<uint64_t> claimed_ = 0;
};

}  // namespace pyhip_aot::runtime
