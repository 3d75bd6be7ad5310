// One op of a package on one device: what a pyhip_aot_op is.
#pragma once

#include <array>
#include <atomic>

#include "runtime/lasting_cache.h"
#include "runtime/launch/launcher.h"
#include "runtime/select/miss_reporter.h"
#include "runtime/select/selector.h"
#include "runtime/word_cache.h"

struct pyhip_aot_op {};

namespace pyhip_aot::runtime {

struct DimRange {
  const char* dim;  // null for the problem alone
  int64_t first;
  int64_t last;
};

class Op : public pyhip_aot_op {
 public:
  // `lower` is the same op in the next layer down. It and `misses` may be null. They, the driver
  // and the controls must outlive the op.
  Op(Section section, Driver& driver, const Controls& controls, MissReporter* misses,
     Op* lower = nullptr);

  const Section& section() const { return section_; }
  const ProblemType& type() const { return type_; }
  const Selector& selector() const { return selector_; }

  // Makes a selection one that cannot be launched, until it is filled again.
  static void forget(pyhip_aot_selection& selection);
  void select(const Problem& problem, pyhip_aot_selection& selection);
  void select_config(const Problem& problem, std::string_view config,
                     pyhip_aot_selection& selection);
  static void launch(const pyhip_aot_selection& selection, const Buffers& buffers, void* stream);

  void preload(const Problem& problem, const DimRange& range);
  uint64_t max_workspace(const Problem& problem, const DimRange& range);
  uint64_t selections(pyhip_aot_match match) const { return selections_.at(match).load(); }

 private:
  Op& layer_of(const Choice& choice);
  void decide(const ResolvedProblem& problem, const Choice& choice, int64_t* words) const;
  static void publish(pyhip_aot_selection& selection);
  void check_buffers(const int64_t* words, const Buffers& buffers) const;
  template <class Visit>
  void for_each_choice(const Problem& problem, const DimRange& range, Visit visit);

  Section section_;
  ProblemType type_;
  Selector selector_;
  LastingCache exact_matches_;
  WordCache cache_;
  Launcher launcher_;
  MissReporter* misses_;
  Op* lower_;
  // On a cache line of their own, since every selecting thread writes them.
  alignas(64) std::array<std::atomic<uint64_t>, PYHIP_AOT_MATCH_NAMED> selections_ = {};
};

}  // namespace pyhip_aot::runtime
