// What the references of the ops on a paged cache share: lengths and page tables.
#pragma once

#include <numeric>

#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {

inline std::vector<int32_t> shuffled_numbers(int64_t count, Random& random) {
  std::vector<int32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(numbers[i], numbers[random.between(0, i)]);
  return numbers;
}

class PageTable {
 public:
  explicit PageTable(const Problem& problem)
      : is_ragged_(problem.wants_exact()),
        page_size_(problem.integer("page_size")),
        pages_(problem.integer("pages")),
        max_pages_(problem.integer("max_pages")),
        table_(problem.tensor<int32_t>("page_table")),
        lengths_(problem.tensor<int32_t>("seq_lens")) {}

  int64_t length(int64_t b) const { return lengths_[b]; }

  // Counted over the whole cache.
  int64_t slot(int64_t b, int64_t key) const {
    return (table_[(b * max_pages_) + (key / page_size_)] * page_size_) + (key % page_size_);
  }

  // Inputs that are timed fill the table, and the others have every kind of length. Pages come in
  // no order, and are shared once they run out. A query sees at most the last `reach` keys, and
  // entries that hold none of those are garbage. Returns whether each slot is used.
  std::vector<bool> fill(int64_t reach, Random& random) {
    const int64_t most = max_pages_ * page_size_;
    const int64_t edges[] = {most - 1, 1, 0, 33, most};
    const std::vector<int32_t> order = shuffled_numbers(pages_, random);
    std::vector<bool> is_used(pages_ * page_size_);
    std::fill(table_.begin(), table_.end(), INT32_MIN);
    int64_t taken = 0;
    for (int64_t b = 0; b < std::ssize(lengths_); ++b) {
      const int64_t ragged = b < std::ssize(edges) ? edges[b] : random.between(0, most);
      lengths_[b] = static_cast<int32_t>(std::clamp<int64_t>(is_ragged_ ? ragged : most, 0, most));
      for (int64_t key = std::max<int64_t>(length(b) - reach, 0); key < length(b); ++key) {
        int32_t& page = table_[(b * max_pages_) + (key / page_size_)];
        if (page < 0) page = order[taken++ % pages_];
        is_used[slot(b, key)] = true;
      }
    }
    return is_used;
  }

 private:
  bool is_ragged_;
  int64_t page_size_;
  int64_t pages_;
  int64_t max_pages_;
  std::span<int32_t> table_;
  std::span<int32_t> lengths_;
};

// Where channel c of a slot's head lies in each cache.
class CacheLayout {
 public:
  CacheLayout(const Problem& problem, int64_t dv)
      : is_nhd_(problem.option("kv_layout") == "nhd"),
        is_vllm_(problem.option("kv_layout") == "vllm"),
        size_(problem.integer("page_size")),
        heads_(problem.integer("kv_heads")),
        d_(problem.integer("d")),
        dv_(dv),
        x_(problem.option("kv_dtype") == "same" ? 8 : 16) {}

  int64_t key(int64_t slot, int64_t head, int64_t c) const {
    if (is_nhd_) return (((slot * heads_) + head) * d_) + c;
    return start(slot, head, d_) + (((c / x_ * size_) + (slot % size_)) * x_) + (c % x_);
  }

  int64_t value(int64_t slot, int64_t head, int64_t c) const {
    if (is_nhd_) return (((slot * heads_) + head) * dv_) + c;
    const int64_t t = slot % size_;
    if (is_vllm_) return start(slot, head, dv_) + (c * size_) + t;
    return start(slot, head, dv_) + (((t / x_ * dv_) + c) * x_) + (t % x_);
  }

 private:
  int64_t start(int64_t slot, int64_t head, int64_t channels) const {
    return ((slot / size_ * heads_) + head) * size_ * channels;
  }

  bool is_nhd_;
  bool is_vllm_;
  int64_t size_;
  int64_t heads_;
  int64_t d_;
  int64_t dv_;
  int64_t x_;
};

}  // namespace pyhip_aot::reference
