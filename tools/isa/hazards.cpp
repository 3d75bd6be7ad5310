#include "tools/isa/hazards.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// What is still on its way to registers, at one place in the code.
struct InFlight {
  struct Write {
    size_t writer;
    // For a load, the later accesses that its counter counts. For the rest, the wait states since.
    int age;
  };
  std::vector<Write> writes;
  int matrix_busy = 0;  // wait states before the next product can start

  // Keeps the worse of the two, and gives whether that changed anything.
  bool join(const InFlight& other) {
    bool has_changed = other.matrix_busy < matrix_busy;
    matrix_busy = std::min(matrix_busy, other.matrix_busy);
    for (const Write& theirs : other.writes) {
      const auto own = std::ranges::find(writes, theirs.writer, &Write::writer);
      if (own != writes.end() && own->age <= theirs.age) continue;
      has_changed = true;
      own == writes.end() ? writes.emplace_back(theirs) : * own = theirs;
    }
    return has_changed;
  }
};

bool overlap(Registers a, Registers b) {
  return a.first < b.first + b.count && b.first < a.first + a.count;
}
bool is_load(const Instruction& writer) {
  return writer.pipe != Pipe::kMatrix && writer.pipe != Pipe::kVector;
}

class Scan {
 public:
  Scan(const MachineCode& code, const Target& target)
      : code_(code),
        slot_(slot_of(target)),
        is_rdna_(target.family == "rdna"),
        extra_state_(target.fact("has_fp4") != 0 ? 1 : 0) {}

  std::vector<std::string> run() {
    std::set<size_t> joins = {0};
    for (size_t at = 0; at < code_.instructions.size(); ++at) {
      if (code_.instructions[at].destination)
        std::ranges::copy(code_.successors(at), std::inserter(joins, joins.end()));
    }
    std::map<size_t, InFlight> entering = {{0, {}}};
    for (std::set<size_t> to_do = {0}; !to_do.empty();) {
      size_t at = to_do.extract(to_do.begin()).value();
      InFlight state = entering.at(at);
      std::vector<size_t> next;
      do {
        execute(at, state);
        next = code_.successors(at++);
      } while (next.size() == 1 && !joins.contains(next[0]));
      for (const size_t start : next) {
        const auto [place, is_new] = entering.try_emplace(start, state);
        if (is_new || place->second.join(state)) to_do.insert(start);
      }
    }
    std::vector<std::string> sentences;
    sentences.reserve(found_.size());
    for (auto& [at, sentence] : found_) sentences.push_back(std::move(sentence));
    return sentences;
  }

 private:
  // Between `writer` and a user that has its result as operand number `place`.
  int states_needed(const Instruction& writer, const Instruction& user, size_t place) const {
    constexpr size_t kAddend = 3;
    // RDNA waits by itself, unless a product takes the one before it as a factor.
    if (is_rdna_)
      return writer.pipe == Pipe::kMatrix && user.pipe == Pipe::kMatrix && place != 0 &&
                     place != kAddend
                 ? 1
                 : 0;
    const int passes = writer.cycles / slot_;
    if (user.pipe != Pipe::kMatrix)
      return writer.pipe == Pipe::kMatrix ? passes + 3 + extra_state_ : 0;
    if (place == 0) return 0;
    if (writer.pipe == Pipe::kVector) return writer.operands[0].first < kFirstScalar ? 2 : 0;
    if (place != kAddend) return passes + 3 + extra_state_;
    return user.operands[place] == writer.operands[0] && user.cycles == writer.cycles
               ? 0
               : passes + 1 + extra_state_;
  }

  void check(size_t at, const InFlight::Write& write) {
    const Instruction& user = code_.instructions[at];
    const Instruction& writer = code_.instructions[write.writer];
    for (size_t place = 0; place < user.operands.size(); ++place) {
      if (!overlap(user.operands[place], writer.operands[0])) continue;
      std::string fault;
      if (!is_load(writer)) {
        const int needed = states_needed(writer, user, place);
        if (write.age < needed)
          fault = sprint("after {} of the {} wait states that follow", write.age, needed);
      } else if (place != 0 || !user.writes_first || user.pipe != writer.pipe ||
                 user.pipe == Pipe::kScalarMemory) {
        fault = "with no s_waitcnt that covers";  // but loads that end in order may overwrite each
                                                  // other
      }
      if (fault.empty()) continue;
      const int shared = std::max(user.operands[place].first, writer.operands[0].first);
      found_.try_emplace(at, sprint("{:x}: `{}` uses {} {} `{}` at {:x}", user.address, user.text,
                                    register_name(shared), fault, writer.text, writer.address));
    }
  }

  static bool is_over(const Instruction& writer, int age, const Instruction& now) {
    constexpr int kMostStates = 24;
    if (!is_load(writer)) return age >= (writer.pipe == Pipe::kVector ? 2 : kMostStates);
    const std::optional<int> count = writer.pipe == Pipe::kMemory ? now.memory_count
                                     : writer.pipe == Pipe::kLds  ? now.lds_count
                                                                  : now.scalar_count;
    // Scalar loads end in any order, so their age stays 0.
    return count && age >= *count;
  }

  void execute(size_t at, InFlight& state) {
    constexpr int kOldest = 64;
    const Instruction& now = code_.instructions[at];
    const int stalled =
        !is_rdna_ && (now.pipe == Pipe::kMatrix || now.excludes_matrix) ? state.matrix_busy : 0;
    const int taken = now.pipe == Pipe::kIdle ? now.cycles / slot_ : 1;
    for (InFlight::Write& write : state.writes) {
      const Instruction& writer = code_.instructions[write.writer];
      if (!is_load(writer)) write.age += stalled;
      check(at, write);
      const bool counts =
          now.pipe == writer.pipe && now.is_counted && now.pipe != Pipe::kScalarMemory;
      write.age = std::min(kOldest, write.age + (!is_load(writer) ? taken : counts ? 1 : 0));
    }
    std::erase_if(state.writes, [&](const InFlight::Write& write) {
      return write.writer == at || is_over(code_.instructions[write.writer], write.age, now);
    });
    state.matrix_busy = now.pipe == Pipe::kMatrix
                            ? (now.cycles / slot_) - 1
                            : std::max(0, state.matrix_busy - stalled - taken);
    if (now.writes_first && !now.operands.empty() && now.operands[0].count > 0)
      state.writes.push_back({at, 0});
  }

  const MachineCode& code_;
  int slot_;
  bool is_rdna_;
  int extra_state_;  // that CDNA4 asks for after a product
  std::map<size_t, std::string> found_;
};

}  // namespace

std::vector<std::string> find_hazards(const MachineCode& code, const Target& target) {
  return Scan(code, target).run();
}

}  // namespace pyhip_aot::tools
