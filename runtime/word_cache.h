// Remembers recent results in fixed memory. Readers take no lock: each slot has a sequence
// number that is odd while it is written, and a reader that meets a writer simply misses.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>

namespace pyhip_aot::runtime {

inline uint64_t hash_words(const int64_t* words, uint32_t count) {
  // The products do not wait for one another.
  uint64_t hash = 0;
  uint64_t factor = 0x9E3779B97F4A7C15ULL;
#pragma GCC unroll 4
  for (uint32_t i = 0; i < count; ++i, factor += 0xD1B54A32D192ED02ULL) {
    hash += std::rotl(static_cast<uint64_t>(words[i]) * factor, 23);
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
  int64_t* data() const { return words_.get(); }
  std::atomic_ref<int64_t> operator[](size_t index) const {
    return std::atomic_ref(words_.get()[index]);
  }

 private:
  std::unique_ptr<int64_t, void (*)(void*)> words_;
};

class WordCache {
 public:
  WordCache(uint32_t key_words, uint32_t most_value_words)
      : key_words_(key_words),
        slot_words_(1 + key_words + most_value_words),
        words_(kSets * kWays * slot_words_) {}

  // A key's value always has the same length. On a miss `value` may hold anything.
  bool find(uint64_t hash, const int64_t* key, std::span<int64_t> value) const {
    for (size_t way = 0; way < kWays; ++way) {
      if (read(slot_of(hash, way), {key, key_words_}, value)) return true;
    }
    return false;
  }

  void insert(uint64_t hash, const int64_t* key, std::span<const int64_t> value) {
    // The way written least often: an empty one, and after that each in turn.
    int64_t* slot = slot_of(hash, 0);
    for (size_t way = 1; way < kWays; ++way) {
      if (load(slot_of(hash, way)) < load(slot)) slot = slot_of(hash, way);
    }
    int64_t sequence = load(slot);
    if (sequence % 2 != 0 ||
        !std::atomic_ref(*slot).compare_exchange_strong(sequence, sequence + 1))
      return;
    int64_t* word = slot + 1;
    for (const int64_t part : std::span(key, key_words_)) store(word++, part);
    for (const int64_t part : value) store(word++, part);
    store(slot, sequence + 2);
  }

 private:
  static constexpr size_t kSets = 1024;
  static constexpr size_t kWays = 4;

  static int64_t load(int64_t* word) {
    return std::atomic_ref(*word).load(std::memory_order_acquire);
  }
  static void store(int64_t* word, int64_t value) {
    std::atomic_ref(*word).store(value, std::memory_order_release);
  }

  int64_t* slot_of(uint64_t hash, size_t way) const {
    return words_.data() + (((way * kSets) + (hash % kSets)) * slot_words_);
  }

  static bool read(int64_t* slot, std::span<const int64_t> key, std::span<int64_t> value) {
    const int64_t sequence = load(slot);
    if (sequence == 0 || sequence % 2 != 0) return false;
    int64_t* word = slot + 1;
    int64_t difference = 0;
#pragma GCC unroll 4
    for (const int64_t part : key) difference |= load(word++) ^ part;
    if (difference != 0) return false;
#pragma GCC unroll 8
    for (int64_t& part : value) part = load(word++);
    return load(slot) == sequence;
  }

  size_t key_words_;
  size_t slot_words_;
  LazyWords words_;
};

}  // namespace pyhip_aot::runtime
