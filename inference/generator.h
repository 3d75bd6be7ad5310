// Continues a batch of prompts: their tokens in chunks, and then one token each a step.
#pragma once

#include "inference/generation_config.h"
#include "inference/paging.h"

namespace pyhip_aot::inference {

using Tokens = std::vector<int32_t>;

struct Request {
  std::vector<Tokens> prompts;
  int64_t max_tokens;
  int64_t chunk;  // the most prompt tokens of a step
  Sampling sampling;
  bool keeps_logits;
};

struct Outcome {
  std::vector<Tokens> ids;
  std::string logits;  // f32 [steps, prompts, vocabulary], before any penalty
  int64_t steps = 0;
  double prefill_seconds = 0;  // to the first new token
  double decode_seconds = 0;
};

class Generator {
 public:
  // Adds its steps to `program`. `kind` gives all but their sizes.
  Generator(const tools::Model& model, tools::Step kind, const Request& request, Program& program,
            tools::Workbench& bench);

  int64_t positions() const { return paging_.longest(); }

  // Once the program has its memory and its weights.
  Outcome run();

 private:
  struct Chunk {
    std::vector<Segment> segments;
    const Program::Step* step;
  };

  std::vector<Segment> decode_segments(int64_t drawn) const;
  void describe_draw(int64_t drawn, const Inputs& inputs) const;
  void mark_prompts_seen() const;
  void prefill();
  bool take_ids(const int32_t* ids, Outcome& outcome) const;
  void decode(Outcome& outcome);

  const Request& request_;
  Program& program_;
  tools::Workbench& bench_;
  int64_t vocabulary_;
  Paging paging_;
  std::vector<Chunk> chunks_;
  const Program::Step* first_draw_;
  const Program::Step* decode_;
};

}  // namespace pyhip_aot::inference
