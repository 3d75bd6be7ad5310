// Remembers recent results in fixed memory. Readers take no lock: each slot has a sequence
// number that is odd while it is written, and a reader that meets a writer simply misses.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace pyhip_aot::runtime {

inline uint64_t hash_words(const int64_t* words, uint32_t count) {
  // The products do not wait for one another.
  uint64_t hash = 0;
  uint64_t factor = 0x9E3779B97F4A7C15ULL;
  for (uint32_t i = 0; i < count; ++i, factor += 0xD1B54A32D192ED02ULL) {
    hash = std::rotl(hash, 23) + (static_cast<uint64_t>(words[i]) * factor);
  }
  hash = (hash ^ (hash >> 32)) * 0xBF58476D1CE4E5B9ULL;
  return hash ^ (hash >> 32);
}

// Zeroed words whose pages cost nothing until they are touched.
class LazyWords {
 public:
  explicit LazyWords(size_t count)
      : words_(static_cast<int64_t*>(std::calloc(count, sizeof(int64_t))), std::free) {
    if (!words_) throw std::bad_alloc();
  }
  std::atomic_ref<int64_t> operator[](size_t index) const {
    return std::atomic_ref(words_.get()[index]);
  }

 private:
  std::unique_ptr<int64_t, void (*)(void*)> words_;
};

class WordCache {
 public:
  WordCache(uint32_t key_words, uint32_t value_words)
      : key_words_(key_words),
        value_words_(value_words),
        slot_words_(1 + key_words + value_words),
        words_(kSets * kWays * slot_words_) {}

  // On a miss `value` may hold anything.
  bool find(uint64_t hash, const int64_t* key, int64_t* value) const {
    for (size_t way = 0; way < kWays; ++way) {
      if (read(slot_of(hash, way), key, value)) return true;
    }
    return false;
  }

  void insert(uint64_t hash, const int64_t* key, const int64_t* value) {
    // The way written least often: an empty one, and after that each in turn.
    size_t slot = slot_of(hash, 0);
    for (size_t way = 1; way < kWays; ++way) {
      if (sequence_of(slot_of(hash, way)) < sequence_of(slot)) slot = slot_of(hash, way);
    }
    int64_t sequence = sequence_of(slot);
    if (sequence % 2 != 0 || !words_[slot].compare_exchange_strong(sequence, sequence + 1)) return;
    size_t word = slot + 1;
    for (uint32_t i = 0; i < key_words_; ++i) words_[word++].store(key[i], kRelease);
    for (uint32_t i = 0; i < value_words_; ++i) words_[word++].store(value[i], kRelease);
    words_[slot].store(sequence + 2, kRelease);
  }

 private:
  static constexpr size_t kSets = 1024;
  static constexpr size_t kWays = 4;
  static constexpr std::memory_order kAcquire = std::memory_order_acquire;
  static constexpr std::memory_order kRelease = std::memory_order_release;

  size_t slot_of(uint64_t hash, size_t way) const {
    return ((hash % kSets * kWays) + way) * slot_words_;
  }

  int64_t sequence_of(size_t slot) const { return words_[slot].load(kAcquire); }

  bool read(size_t slot, const int64_t* key, int64_t* value) const {
    const int64_t sequence = sequence_of(slot);
    if (sequence == 0 || sequence % 2 != 0) return false;
    size_t word = slot + 1;
    for (uint32_t i = 0; i < key_words_; ++i) {
      if (words_[word++].load(kAcquire) != key[i]) return false;
    }
    for (uint32_t i = 0; i < value_words_; ++i) value[i] = words_[word++].load(kAcquire);
    return sequence_of(slot) == sequence;
  }

  uint32_t key_words_;
  uint32_t value_words_;
  size_t slot_words_;
  LazyWords words_;
};

}  // namespace pyhip_aot::runtime
