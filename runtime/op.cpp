#include "runtime/op.h"

#include <bit>

#include "runtime/describe.h"
#include "runtime/error.h"

namespace pyhip_aot::runtime {
namespace {

// The words of pyhip_aot_selection::internal. Those before kOp are what the cache keeps.
enum Word : uint8_t {
  kKernelName,
  kConfigName,
  kSourceName,
  kWorkspaceBytes,
  kConfigAndMatch,  // config << 8 | has output << 7 | match
  kTensorUse,       // required tensors << 32 | used tensors
  kElementShifts,   // two bits a tensor: log2 of its element's bytes
  kLayer,           // the Op whose section has the configuration
  kFields,
  kOp = kFields + PYHIP_AOT_MAX_FIELDS,
};
static_assert(kOp < sizeof(pyhip_aot_selection::internal) / sizeof(int64_t));

constexpr int64_t kHasOutput = 1 << 7;
constexpr uint64_t kWorkspaceAlignment = 16;
constexpr uint64_t kMaxRangeValues = 1U << 22;
constexpr std::array<const char*, 3> kSourceNames = {"model", "reported", "measured"};

uint64_t alignment_of(const void* pointer) {
  return uint64_t{1} << std::countr_zero(reinterpret_cast<uintptr_t>(pointer));
}

// A driver knows neither the op nor the target, and its errors should name both.
template <class Body>
void with_title(const Section& section, Body body) {
  try {
    body();
  } catch (const Error& error) {
    fail(error.status(), section.title(), ": ", error.what());
  }
}

}  // namespace

Op::Op(Section section, Driver& driver, const Controls& controls, MissReporter* misses, Op* lower)
    : section_(std::move(section)),
      type_(section_.op(), section_.signature(), controls.cus),
      selector_(section_, controls, lower != nullptr ? &lower->selector_ : nullptr),
      exact_matches_(type_.field_count(), kFields + type_.field_count()),
      cache_(type_.field_count(), kFields + type_.field_count()),
      launcher_(section_, type_, driver, controls),
      misses_(misses),
      lower_(lower) {
  if (lower == nullptr) return;
  // The uppermost layer reads every problem, whichever one runs it.
  const std::string difference = interface_difference(type_.signature(), lower->type_.signature());
  if (difference.empty()) return;
  fail(PYHIP_AOT_INVALID_ARGUMENT, section_.package().name(), " cannot lie over ",
       lower->section_.package().name(), ": they declare ", section_.title(), " differently (",
       difference, "); build both from the same op.toml");
}

Op& Op::layer_of(const Choice& choice) {
  Op* layer = this;
  for (uint32_t depth = 0; depth < choice.depth; ++depth) layer = layer->lower_;
  return *layer;
}

void Op::decide(const ResolvedProblem& problem, const Choice& choice, int64_t* words) const {
  const format::Index& index = section_.index();
  const format::Config& config = *index.configs()->Get(choice.config);
  const char* source = "";
  if (choice.row != kNoRow) {
    source = kSourceNames[static_cast<size_t>(index.rows()->Get(choice.row)->source())];
  }
  words[kKernelName] =
      std::bit_cast<int64_t>(index.kernels()->Get(config.main_kernel())->name()->c_str());
  words[kConfigName] = std::bit_cast<int64_t>(config.name()->c_str());
  words[kSourceName] = std::bit_cast<int64_t>(source);
  words[kLayer] = std::bit_cast<int64_t>(this);
  words[kWorkspaceBytes] = static_cast<int64_t>(choice.workspace_bytes);
  words[kConfigAndMatch] =
      int64_t{choice.config} << 8 | (problem.has_output() ? kHasOutput : 0) | choice.match;

  uint64_t use = 0;
  uint64_t shifts = 0;
  uint32_t position = 0;
  for (const format::Tensor* tensor : *problem.type().signature().tensors()) {
    if (holds(problem[tensor->used()])) {
      use |= (tensor->optional() ? 1 : (uint64_t{1} << 32 | 1)) << position;
      const uint64_t shift = std::countr_zero<uint64_t>(problem[tensor->element_bytes()] | 8);
      shifts |= shift << (2 * position);
    }
    ++position;
  }
  words[kTensorUse] = static_cast<int64_t>(use);
  words[kElementShifts] = static_cast<int64_t>(shifts);
  std::ranges::copy(problem.fields(), words + kFields);
}

void Op::publish(pyhip_aot_selection& selection) {
  int64_t* words = selection.internal;
  words[kOp] = words[kLayer];
  selection.kernel = std::bit_cast<const char*>(words[kKernelName]);
  selection.config = std::bit_cast<const char*>(words[kConfigName]);
  selection.source = std::bit_cast<const char*>(words[kSourceName]);
  selection.workspace_bytes = words[kWorkspaceBytes];
  selection.match = static_cast<pyhip_aot_match>(words[kConfigAndMatch] & 3);
  std::ranges::fill(selection.reserved, 0);
}

void Op::forget(pyhip_aot_selection& selection) { selection.internal[kOp] = 0; }

void Op::select(const Problem& problem, pyhip_aot_selection& selection) {
  const uint64_t hash = hash_words(problem.values, type_.field_count());
  const std::span cached(selection.internal, kFields + type_.field_count());
  if (!exact_matches_.find(hash, problem.values, cached) &&
      !cache_.find(hash, problem.values, cached)) {
    const ResolvedProblem resolved(type_, problem.values);
    const Choice choice = selector_.choose(resolved);
    layer_of(choice).decide(resolved, choice, selection.internal);
    if (misses_ != nullptr && choice.match != PYHIP_AOT_MATCH_EXACT && resolved.has_output()) {
      misses_->report(resolved, choice.match);
    }
    if (choice.match != PYHIP_AOT_MATCH_EXACT ||
        !exact_matches_.insert(hash, problem.values, cached)) {
      cache_.insert(hash, problem.values, cached);
    }
  }
  publish(selection);
  selections_[selection.match].fetch_add(1, std::memory_order_relaxed);
}

void Op::select_config(const Problem& problem, std::string_view config,
                       pyhip_aot_selection& selection) {
  const ResolvedProblem resolved(type_, problem.values);
  const Choice choice = selector_.choose_named(resolved, config);
  layer_of(choice).decide(resolved, choice, selection.internal);
  publish(selection);
}

void Op::check_buffers(const int64_t* words, const Buffers& buffers) const {
  const auto use = static_cast<uint64_t>(words[kTensorUse]);
  const auto promised = static_cast<uint64_t>(words[kFields + type_.alignment_field()]);
  for (auto used = static_cast<uint32_t>(use); used != 0; used &= used - 1) {
    const int position = std::countr_zero(used);
    const auto name = [&] { return view(type_.signature().tensors()->Get(position)->name()); };
    const void* pointer = buffers.tensor(position);
    if (pointer == nullptr) {
      if ((use >> (32 + position) & 1) == 0) continue;
      fail(PYHIP_AOT_INVALID_ARGUMENT, section_.title(), ": tensor ", name(),
           " is null or left out; pass its device pointer at position ", position);
    }
    const uint64_t element_bytes = 1U << (words[kElementShifts] >> (2 * position) & 3);
    if (alignment_of(pointer) < element_bytes) {
      fail(PYHIP_AOT_MISALIGNED, section_.title(), ": tensor ", name(), " is not aligned to its ",
           element_bytes, "-byte elements; pass the address of an element");
    }
    if (alignment_of(pointer) < promised) {
      fail(PYHIP_AOT_MISALIGNED, section_.title(), ": tensor ", name(), " is aligned to ",
           alignment_of(pointer), " bytes, but the problem promises ", promised,
           "; align it, or select with alignment=", alignment_of(pointer));
    }
  }

  const auto needed = static_cast<uint64_t>(words[kWorkspaceBytes]);
  if (needed == 0) return;
  const uint64_t given = buffers.workspace != nullptr ? buffers.workspace_bytes : 0;
  if (given < needed) {
    fail(PYHIP_AOT_SHORT_WORKSPACE, section_.title(), ": ",
         std::bit_cast<const char*>(words[kConfigName]), " needs ", needed,
         " bytes of workspace and was given ", given,
         "; pass the selection's workspace_bytes, or open the device with max_workspace_bytes");
  }
  if (alignment_of(buffers.workspace) < kWorkspaceAlignment) {
    fail(PYHIP_AOT_MISALIGNED, section_.title(), ": the workspace is aligned to ",
         alignment_of(buffers.workspace), " bytes; align it to ", kWorkspaceAlignment);
  }
}

void Op::launch(const pyhip_aot_selection& selection, const Buffers& buffers, void* stream) {
  const int64_t* words = selection.internal;
  Op* op = std::bit_cast<Op*>(words[kOp]);
  if (op == nullptr) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, "the selection is empty; fill it with pyhip_aot_select first");
  }
  if ((words[kConfigAndMatch] & kHasOutput) == 0) return;
  op->check_buffers(words, buffers);
  with_title(op->section_, [&] {
    op->launcher_.launch(words[kConfigAndMatch] >> 8, {words + kFields, op->type_.field_count()},
                         buffers, stream);
  });
}

template <class Visit>
void Op::for_each_choice(const Problem& problem, const DimRange& range, Visit visit) {
  if (range.dim == nullptr) return visit(selector_.choose(ResolvedProblem(type_, problem.values)));
  const uint32_t field = type_.require_field(range.dim);
  const uint64_t steps = static_cast<uint64_t>(range.last) - static_cast<uint64_t>(range.first);
  if (range.last < range.first || steps >= kMaxRangeValues) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, type_.op(), ": the range of ", range.dim, " from ",
         range.first, " to ", range.last, " must hold from 1 to ", kMaxRangeValues, " values");
  }
  Problem member = problem;
  bool any_legal = false;
  for (int64_t step = 0; step <= static_cast<int64_t>(steps); ++step) {
    member.values[field] = range.first + step;
    const ResolvedProblem resolved(type_, member.values);
    if (resolved.is_legal()) visit(selector_.choose(resolved));
    any_legal |= resolved.is_legal();
  }
  if (!any_legal) ResolvedProblem(type_, member.values).require_legal();
}

void Op::preload(const Problem& problem, const DimRange& range) {
  for_each_choice(problem, range, [&](const Choice& choice) {
    with_title(section_, [&] { layer_of(choice).launcher_.preload(choice.config); });
  });
}

uint64_t Op::max_workspace(const Problem& problem, const DimRange& range) {
  uint64_t most = 0;
  for_each_choice(problem, range,
                  [&](const Choice& choice) { most = std::max(most, choice.workspace_bytes); });
  return most;
}

}  // namespace pyhip_aot::runtime
