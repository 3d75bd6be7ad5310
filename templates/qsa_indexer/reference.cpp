// What qsa_indexer must compute, in float64 on the CPU. Nearly equal scores may fall either way, so
// `indices` is judged by scores from the op's own q_out and compressed.
#include <array>

#include "../attention/reference_row.hpp"
#include "../paged_attention/reference_pages.hpp"

namespace pyhip_aot::reference {
namespace {

constexpr int64_t kChannels = 128;
constexpr int64_t kHeads = 4;
constexpr int64_t kMostChosen = 512;
constexpr int64_t kRowLength = 2051;
constexpr int64_t kMostScoredRows = 128;

using Head = std::array<double, kChannels>;
using Turns = std::array<int64_t, 3>;

class QsaIndexer {
 public:
  explicit QsaIndexer(const Problem& problem)
      : problem_(problem),
        tokens_(problem.integer("tokens")),
        max_pages_(problem.integer("max_pages")),
        qk_(problem, "qk"),
        cos_sin_(problem, "cos_sin"),
        compressed_(problem, "compressed"),
        key_state_(problem, "key_state"),
        positions_(problem.tensor<int64_t>("positions")),
        rope_state_(problem.tensor<int64_t>("rope_state")),
        axis_map_(problem.tensor<int32_t>("axis_map")),
        starts_(problem.tensor<int32_t>("cu_seqlens_q")),
        lengths_(problem.tensor<int32_t>("seq_lens")),
        table_(problem.tensor<int32_t>("page_table")),
        ring_ids_(problem.tensor<int32_t>("ring_ids")) {}

  void make_inputs(Random& random) {
    for (RealTensor* tensor : {&qk_, &compressed_, &key_state_}) tensor->fill_normal(random);
    for (const char* name : {"q_weight", "k_weight"})
      RealTensor(problem_, name).fill_normal(random, 0.2);
    cos_sin_.fill_normal(random, 0.7);
    for (const std::span<int64_t> list : {positions_, rope_state_}) {
      for (int64_t& position : list) position = random.between(0, (cos_sin_.size() / 64) - 1);
    }
    for (int32_t& axis : axis_map_) axis = static_cast<int32_t>(random.between(0, 2));
    // With only seven different keys in the cache, the rule for ties decides.
    for (int64_t i = 7 * kChannels; problem_.wants_exact() && i < compressed_.size(); ++i) {
      compressed_.set(i, compressed_[i % (7 * kChannels)]);
    }
    make_requests(random);
  }

  Expected expect(std::string_view output, int64_t element) {
    if (output == "rope_state") {
      const int64_t token = token_waiting_in(element / 3);
      return {static_cast<double>(token < 0 ? rope_state_[element] : turns_of(token)[element % 3]),
              0};
    }
    const int64_t row = element / kChannels;
    if (row != row_) make_row(output, row);
    row_ = row;
    return {head_[element % kChannels], 0};
  }

  static Tolerance tolerance(std::string_view output) {
    if (output == "indices") return {.reviewed = 1};
    if (output.ends_with("_state")) return {.exact = 1};
    return {.norm = 6e-3, .row_norm = 3e-2};
  }

  void review(std::string_view /*output*/) const {
    const std::span<int32_t> indices = problem_.tensor<int32_t>("indices");
    const int64_t step = (tokens_ + kMostScoredRows - 1) / kMostScoredRows;
    for (int64_t token = 0; token < tokens_; ++token) {
      const std::vector<bool> is_chosen = read_row(token, &indices[token * kRowLength]);
      if ((tokens_ - 1 - token) % step == 0) check_choice(token, is_chosen);
    }
  }

 private:
  // Pages are not shared, since each request writes its own. The first is as long as it can be.
  void make_requests(Random& random) {
    const int64_t batch = std::ssize(lengths_);
    const bool is_decode = problem_.option("mode") == "decode";
    const std::vector<int32_t> pages =
        shuffled_numbers(compressed_.size() / kChannels / 16, random);
    const std::vector<int32_t> rings = shuffled_numbers(problem_.integer("rings"), random);
    const int64_t pages_each = std::min(max_pages_, std::ssize(pages) / batch);
    const int64_t longest = (64 * pages_each) + 3;
    fill_starts(starts_, tokens_, is_decode ? 1 : longest, random);
    std::fill(table_.begin(), table_.end(), INT32_MIN);
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t fresh = starts_[b + 1] - starts_[b];
      const int64_t shorter =
          b % 2 == 0 || !problem_.wants_exact() ? b % 4 : random.between(0, longest);
      const int64_t cached = std::max<int64_t>(longest - fresh - shorter - (is_decode ? 3 : 0), 0);
      lengths_[b] = static_cast<int32_t>((is_decode ? cached : cached / 4 * 4) + fresh);
      ring_ids_[b] = rings[b];
      std::copy_n(pages.begin() + (b * pages_each), (lengths_[b] / 4 + 15) / 16,
                  &table_[b * max_pages_]);
    }
  }

  int64_t position_of(int64_t token) const {
    const int64_t b = sequence_of(starts_, token);
    return token >= starts_.back() ? -1 : lengths_[b] - (starts_[b + 1] - token);
  }
  Turns turns_of(int64_t token) const {
    return {positions_[token], positions_[tokens_ + token], positions_[(2 * tokens_) + token]};
  }
  int64_t slot_of(int64_t b, int64_t block) const {
    return (16 * int64_t{table_[(b * max_pages_) + (block / 16)]}) + (block % 16);
  }

  int64_t token_waiting_in(int64_t ring_row) const {
    const auto owner = std::find(ring_ids_.begin(), ring_ids_.end(), ring_row / 8);
    if (owner == ring_ids_.end()) return -1;
    const int64_t b = owner - ring_ids_.begin();
    const int64_t waiting = std::min(lengths_[b] % 4, starts_[b + 1] - starts_[b]);
    for (int64_t back = 1; back <= waiting; ++back) {
      if ((lengths_[b] - back) % 8 == ring_row % 8) return starts_[b + 1] - back;
    }
    return -1;
  }

  int64_t token_completing(int64_t slot) {
    if (completers_.empty()) {
      completers_.assign(compressed_.size() / kChannels, -1);
      for (int64_t token = 0; token < starts_.back(); ++token) {
        const int64_t p = position_of(token);
        if (p % 4 == 3) completers_[slot_of(sequence_of(starts_, token), p / 4)] = token;
      }
    }
    return completers_[slot];
  }

  static Head head_at(const RealTensor& tensor, int64_t row) {
    Head head = {};
    for (int64_t c = 0; c < kChannels; ++c) head[c] = tensor[(row * kChannels) + c];
    return head;
  }
  Head raw(int64_t token, int64_t head) const {
    return head_at(qk_, (token * (kHeads + 1)) + head);
  }

  void make_row(std::string_view output, int64_t row) {
    if (output == "q_out") {
      return normalise(raw(row / kHeads, row % kHeads), "q_weight", turns_of(row / kHeads));
    }
    if (output == "key_state") {
      const int64_t token = token_waiting_in(row);
      head_ = token < 0 ? head_at(key_state_, row) : raw(token, kHeads);
    } else if (const int64_t token = token_completing(row); token >= 0) {
      compress(token);
    } else {
      head_ = head_at(compressed_, row);
    }
  }

  void compress(int64_t last) {
    const int64_t b = sequence_of(starts_, last);
    Head sum = {};
    Turns turns = {};
    for (int64_t token = last - 3; token <= last; ++token) {
      const int64_t ring_row =
          (8 * int64_t{ring_ids_[b]}) + ((position_of(last) - last + token) % 8);
      const bool is_new = token >= starts_[b];
      const Head key = is_new ? raw(token, kHeads) : head_at(key_state_, ring_row);
      for (int64_t c = 0; c < kChannels; ++c) sum[c] = static_cast<float>(sum[c] + key[c]);
      if (token > last - 3) continue;
      std::copy_n(&rope_state_[3 * ring_row], 3, turns.begin());
      if (is_new) turns = turns_of(token);
    }
    for (double& value : sum) value = qk_.rounded(value / 4);
    normalise(sum, "k_weight", turns);
  }

  void normalise(const Head& x, const char* weights, const Turns& turns) {
    const RealTensor weight(problem_, weights);
    const double squares = std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
    const double root = std::sqrt((squares / kChannels) + problem_.scalar("eps"));
    for (int64_t c = 0; c < kChannels; ++c) {
      head_[c] = x[c] / root * (1 + weight[c]);
    }
    const auto r = [&](double value) { return qk_.rounded(value); };
    for (int64_t i = 0; i < 32; ++i) {
      const double cosine = r(cos_sin_[(turns[axis_map_[i]] * 64) + i]);
      const double sine = r(cos_sin_[(turns[axis_map_[i]] * 64) + 32 + i]);
      const double low = r(head_[i]);
      const double high = r(head_[i + 32]);
      head_[i] = r(low * cosine) - r(high * sine);
      head_[i + 32] = r(high * cosine) + r(low * sine);
    }
  }

  [[noreturn]] static void fail(int64_t token, const std::string& fault) {
    throw std::runtime_error("row " + std::to_string(token) + " of indices " + fault);
  }

  std::vector<bool> read_row(int64_t token, const int32_t* row) const {
    const int64_t seen = position_of(token) + 1;
    const int64_t chosen = 4 * std::min(seen / 4, kMostChosen);
    std::vector<bool> is_chosen(seen / 4);
    for (int64_t i = 0; i < kRowLength; ++i) {
      const int64_t before = i == 0 ? -1 : row[i - 1];
      bool is_right = row[i] == (i < chosen + (seen % 4) ? (seen / 4 * 4) + i - chosen : -1);
      if (i < chosen) {
        is_right = i % 4 != 0 ? row[i] == before + 1
                              : row[i] > before && row[i] % 4 == 0 && row[i] / 4 < seen / 4;
      }
      if (!is_right)
        fail(token, "cannot have " + std::to_string(row[i]) + " at " + std::to_string(i));
      if (i < chosen) is_chosen[row[i] / 4] = true;
    }
    return is_chosen;
  }

  void check_choice(int64_t token, const std::vector<bool>& is_chosen) const {
    const RealTensor queries(problem_, "q_out");
    std::vector<double> scores(is_chosen.size());
    double largest = 0;
    int64_t worst = -1;  // of those chosen, and the last of equals
    for (int64_t g = 0; g < std::ssize(scores); ++g) {
      const Head key = head_at(compressed_, slot_of(sequence_of(starts_, token), g));
      for (int64_t h = 0; h < kHeads; ++h) {
        const Head query = head_at(queries, (token * kHeads) + h);
        scores[g] += std::max(std::inner_product(key.begin(), key.end(), query.begin(), 0.0), 0.0);
      }
      largest = std::max(largest, scores[g]);
      if (is_chosen[g] && (worst < 0 || scores[g] <= scores[worst])) worst = g;
    }
    for (int64_t g = 0; g < std::ssize(scores); ++g) {
      const double lead = scores[g] - scores[worst];
      if (!is_chosen[g] &&
          (lead > 1e-5 * largest || (lead == 0 && g < worst && problem_.wants_exact()))) {
        fail(token, "has block " + std::to_string(worst) + " but not the better block " +
                        std::to_string(g));
      }
    }
  }

  Problem problem_;
  int64_t tokens_;
  int64_t max_pages_;
  RealTensor qk_;
  RealTensor cos_sin_;
  RealTensor compressed_;
  RealTensor key_state_;
  std::span<int64_t> positions_;
  std::span<int64_t> rope_state_;
  std::span<int32_t> axis_map_;
  std::span<int32_t> starts_;
  std::span<int32_t> lengths_;
  std::span<int32_t> table_;
  std::span<int32_t> ring_ids_;
  std::vector<int64_t> completers_;
  int64_t row_ = -1;
  Head head_ = {};
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::QsaIndexer)
