#include "inference/paging.h"

#include <algorithm>
#include <numeric>

#include "tools/support/text.h"

namespace pyhip_aot::inference {

using namespace tools;

namespace {

int64_t pages_for(int64_t tokens) { return (tokens + kPageSize - 1) / kPageSize; }

}  // namespace

Paging::Paging(const Model& model, const std::vector<int64_t>& lengths)
    : longest_(std::ranges::max(lengths)), context_(pages_for(longest_) * kPageSize) {
  for (const int64_t length : lengths)
    first_pages_.push_back(first_pages_.back() + pages_for(length));
  // The importer has rows for tables of these sizes.
  const std::vector<int64_t> contexts = contexts_of(model);
  const auto roomy = std::ranges::lower_bound(contexts, longest_);
  if (roomy != contexts.end()) context_ = *roomy;
}

Step Paging::sized(Step step, const std::vector<Segment>& segments) const {
  step.tokens = step.longest_query = 0;
  for (const Segment& segment : segments) {
    step.tokens += segment.count;
    step.longest_query = std::max(step.longest_query, segment.count);
  }
  step.sequences = std::ssize(segments);
  step.first_sequence = segments[0].sequence;
  step.context = context_;
  step.pages = first_pages_.back();
  return step;
}

std::vector<int32_t> Paging::page_table(const std::vector<Segment>& segments) const {
  const int64_t width = context_ / kPageSize;
  std::vector<int32_t> table(segments.size() * width);
  auto row = table.begin();
  for (const Segment& segment : segments) {
    const int64_t first = first_pages_[segment.sequence];
    std::iota(row, row + (first_pages_[segment.sequence + 1] - first), first);
    row += width;
  }
  return table;
}

void Paging::describe(const std::vector<Segment>& segments, const Inputs& inputs) const {
  std::vector<Segment> tokens;
  std::vector<int64_t> positions;
  std::vector<int64_t> slots;
  std::vector<int32_t> token_lengths;
  std::vector<int32_t> lengths;
  std::vector<int32_t> first_rows = {0};
  std::vector<int32_t> last_rows;
  for (const auto& [sequence, first, count] : segments) {
    for (int64_t position = first; position < first + count; ++position) {
      tokens.push_back({sequence, position, 1});
      positions.push_back(position);
      slots.push_back((first_pages_[sequence] * kPageSize) + position);
      token_lengths.push_back(static_cast<int32_t>(position + 1));
    }
    lengths.push_back(token_lengths.back());
    first_rows.push_back(static_cast<int32_t>(tokens.size()));
    last_rows.push_back(first_rows.back() - 1);
  }
  inputs.set("positions", positions);
  inputs.set("slots", slots);
  inputs.set("seq_lens", lengths);
  inputs.set("token_seq_lens", token_lengths);
  inputs.set("first_rows", first_rows);
  inputs.set("last_rows", last_rows);
  if (inputs.has("page_table")) inputs.set("page_table", page_table(segments));
  if (inputs.has("token_page_table")) inputs.set("token_page_table", page_table(tokens));
}

}  // namespace pyhip_aot::inference
