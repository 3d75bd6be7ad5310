// The configurations that serve a problem which no row fits. Unless a manifest lists them, they are
// a small set that the cost model finds nearly as fast as the best on each `common` problem.
#pragma once

#include "tools/plan/compiled_op.h"

namespace pyhip_aot::tools {

struct GeneralEntry {
  Config config;
  uint16_t when = 0;  // a register of the signature
};

class Generals {
 public:
  explicit Generals(const CompiledOp& op);
  // With a last resort for the options of each of `keys`, and no entry for other options.
  Generals(const CompiledOp& op, const std::vector<Key>& keys);

  // For a key's options, whatever its dimensions. Empty if no problem may have those options, and
  // otherwise the last takes every problem.
  std::vector<GeneralEntry> entries(Key key) const;

 private:
  struct Member {
    Config config;
    std::vector<int64_t> baked;  // the values that it is built for
  };

  void cover(const std::vector<Key>& problems);
  std::vector<GeneralEntry> listed(const Key& options, const std::vector<int64_t>& inputs) const;
  std::vector<GeneralEntry> chosen(const Key& options, const std::vector<int64_t>& inputs) const;
  std::optional<Config> last_resort(const std::vector<int64_t>& inputs) const;

  const CompiledOp& op_;
  std::vector<Member> members_;
  std::optional<std::set<Key>> only_options_;
};

// Those that are legal on the op's target, of lines such as "m=1,16 n=64".
std::vector<Key> legal_problems(const CompiledOp& op, const std::vector<Expression>& lines);

}  // namespace pyhip_aot::tools
