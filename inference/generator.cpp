#include "inference/generator.h"

#include <algorithm>
#include <numeric>

#include "tools/support/text.h"

#include "inference/stopwatch.h"

namespace pyhip_aot::inference {

using namespace tools;

namespace {

// The host looks for stop tokens after this many steps, so that the device seldom waits for it.
constexpr int64_t kBurst = 8;

// The last new token is never fed back.
std::vector<int64_t> final_lengths(const Request& request) {
  std::vector<int64_t> lengths;
  lengths.reserve(request.prompts.size());
  for (const Tokens& prompt : request.prompts)
    lengths.push_back(std::ssize(prompt) + request.max_tokens - 1);
  return lengths;
}

std::vector<std::vector<Segment>> chunks_of(const Request& request) {
  std::vector<std::vector<Segment>> chunks;
  int64_t room = 0;
  for (int64_t sequence = 0; sequence < std::ssize(request.prompts); ++sequence) {
    const int64_t length = std::ssize(request.prompts[sequence]);
    for (int64_t first = 0; first < length;) {
      if (room == 0) {
        chunks.emplace_back();
        room = request.chunk;
      }
      const int64_t count = std::min(room, length - first);
      chunks.back().push_back({sequence, first, count});
      first += count;
      room -= count;
    }
  }
  return chunks;
}

}  // namespace

Generator::Generator(const Model& model, Step kind, const Request& request, Program& program,
                     Workbench& bench)
    : request_(request),
      program_(program),
      bench_(bench),
      vocabulary_(model.vocabulary()),
      paging_(model, final_lengths(request)) {
  kind.repetition_penalty = request.sampling.repetition_penalty;
  kind.is_prompt = false;
  std::vector<Call> calls = calls_of(model, paging_.sized(kind, decode_segments(1)));
  decode_ = &program.add(calls);
  std::erase_if(calls, [](const Call& call) { return !call.is_of_head; });
  first_draw_ = &program.add(calls);
  kind.is_prompt = true;
  for (const std::vector<Segment>& segments : chunks_of(request)) {
    calls = calls_of(model, paging_.sized(kind, segments));
    std::erase_if(calls, [](const Call& call) { return call.is_of_head; });
    chunks_.push_back({segments, &program.add(std::move(calls))});
  }
}

std::vector<Segment> Generator::decode_segments(int64_t drawn) const {
  std::vector<Segment> segments;
  segments.reserve(request_.prompts.size());
  for (const Tokens& prompt : request_.prompts)
    segments.push_back({std::ssize(segments), std::ssize(prompt) + drawn - 1, 1});
  return segments;
}

void Generator::describe_draw(int64_t drawn, const Inputs& inputs) const {
  const Sampling& sampling = request_.sampling;
  const size_t batch = request_.prompts.size();
  Tokens seeds(batch);
  for (size_t i = 0; i < batch; ++i)
    seeds[i] = static_cast<int32_t>((((sampling.seed * 0x9E3779B97F4A7C15) >> 32) + i));
  inputs.set("seeds", seeds);
  inputs.set("draws", Tokens(batch, static_cast<int32_t>(drawn)));
  inputs.set("temperature", std::vector(batch, static_cast<float>(sampling.temperature)));
  inputs.set("top_p", std::vector(batch, static_cast<float>(sampling.top_p)));
  inputs.set("min_p", std::vector(batch, static_cast<float>(sampling.min_p)));
  inputs.set("top_k", Tokens(batch, static_cast<int32_t>(std::min(sampling.top_k, vocabulary_))));
}

void Generator::mark_prompts_seen() const {
  Bytes seen(request_.prompts.size() * vocabulary_);
  Tokens last_ids;
  for (const Tokens& prompt : request_.prompts) {
    for (const int32_t id : prompt) seen[(last_ids.size() * vocabulary_) + id] = std::byte{1};
    last_ids.push_back(prompt.back());
  }
  program_.write("seen", seen);
  program_.write("ids", std::as_bytes(std::span(last_ids)));
}

void Generator::prefill() {
  const auto launch = [&](const Program::Step& step, const auto& describe) {
    Bytes host(step.inputs.bytes);
    describe(Inputs(step.inputs, host.data()));
    bench_.copy(step.inputs.device, host.data(), host.size());
    program_.launch(step);
  };
  if (program_.memory().buffers.contains("seen")) mark_prompts_seen();
  for (const Chunk& chunk : chunks_) {
    Tokens tokens;
    for (const auto& [sequence, first, count] : chunk.segments)
      std::copy_n(request_.prompts[sequence].begin() + first, count, std::back_inserter(tokens));
    launch(*chunk.step, [&](const Inputs& inputs) {
      paging_.describe(chunk.segments, inputs);
      inputs.set("tokens", tokens);
    });
  }
  launch(*first_draw_, [&](const Inputs& inputs) { describe_draw(0, inputs); });
}

// Gives whether any sequence goes on.
bool Generator::take_ids(const int32_t* ids, Outcome& outcome) const {
  const auto has_ended = [&](const Tokens& tokens) {
    return std::ssize(tokens) == request_.max_tokens ||
           (!tokens.empty() && contains(request_.sampling.stops, tokens.back()));
  };
  for (size_t i = 0; i < outcome.ids.size(); ++i) {
    if (!has_ended(outcome.ids[i])) outcome.ids[i].push_back(ids[i]);
  }
  ++outcome.steps;
  if (request_.keeps_logits) outcome.logits += text_of(program_.read("logits"));
  return !std::ranges::all_of(outcome.ids, has_ended);
}

// Each step reads the ids that the last one drew, so only its positions come from the host.
void Generator::decode(Outcome& outcome) {
  const int64_t burst =
      request_.keeps_logits || is_simulator(program_.device().name()) ? 1 : kBurst;
  const Block& block = decode_->inputs;
  const int64_t batch = std::ssize(request_.prompts);
  const DeviceMemory pinned =
      bench_.allocate_pinned(burst * (block.bytes + (batch * sizeof(int32_t))));
  auto* const ids = reinterpret_cast<int32_t*>(pinned.get() + (burst * block.bytes));
  const std::function<void()> replay = bench_.capture([&] { program_.launch(*decode_); });
  for (bool goes_on = true; goes_on;) {
    const int64_t steps = std::min(burst, request_.max_tokens - outcome.steps);
    for (int64_t i = 0; i < steps; ++i) {
      std::byte* const host = pinned.get() + (i * block.bytes);
      paging_.describe(decode_segments(outcome.steps + i), {block, host});
      describe_draw(outcome.steps + i, {block, host});
      bench_.start_copy(block.device, host, block.bytes);
      replay();
      bench_.start_copy(ids + (i * batch), program_.memory().address("ids"),
                        batch * sizeof(int32_t));
    }
    bench_.synchronize();
    for (int64_t i = 0; i < steps && goes_on; ++i) goes_on = take_ids(ids + (i * batch), outcome);
  }
}

Outcome Generator::run() {
  Outcome outcome = {std::vector<Tokens>(request_.prompts.size())};
  Stopwatch watch;
  prefill();
  const Bytes first_ids = program_.read("ids");
  outcome.prefill_seconds = watch.lap();
  if (take_ids(reinterpret_cast<const int32_t*>(first_ids.data()), outcome)) decode(outcome);
  outcome.decode_seconds = watch.lap();
  return outcome;
}

}  // namespace pyhip_aot::inference
