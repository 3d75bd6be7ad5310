// Where sequences lie in the paged cache, and the inputs that tell a step so.
#pragma once

#include "inference/program.h"

namespace pyhip_aot::inference {

// The tokens of one sequence that a step takes.
struct Segment {
  int64_t sequence;
  int64_t first_position;
  int64_t count;
};

class Paging {
 public:
  // Each sequence has pages for its final length from the start.
  Paging(const tools::Model& model, const std::vector<int64_t>& lengths);

  int64_t longest() const { return longest_; }

  // `step` with the sizes of one that takes `segments`.
  tools::Step sized(tools::Step step, const std::vector<Segment>& segments) const;

  void describe(const std::vector<Segment>& segments, const Inputs& inputs) const;
  std::vector<int32_t> page_table(const std::vector<Segment>& segments) const;

 private:
  std::vector<int64_t> first_pages_ = {0};  // and the end of the last sequence's
  int64_t longest_;
  int64_t context_;
};

}  // namespace pyhip_aot::inference
