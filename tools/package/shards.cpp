#include "tools/package/shards.h"

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr std::string_view kShardFlag = " --shard ";
constexpr size_t kMostShardsNamed = 16;

// Release 0.1 stored a section's shards after its compiler's flags.
Shards take_from_flags(std::string& flags) {
  const size_t at = flags.rfind(kShardFlag);
  if (at == std::string::npos) return {};
  std::vector<std::string> numbers = split(flags.substr(at + kShardFlag.size()), ",/");
  if (numbers.empty()) return {};
  flags.resize(at);
  Shards shards = {parse_integer(numbers.back()).value_or(0)};
  numbers.pop_back();
  for (const std::string& number : numbers) shards.held.insert(parse_integer(number).value_or(0));
  return shards;
}

}  // namespace

Shards Shards::take_from(format::ProvenanceT& provenance) {
  const std::unique_ptr<format::ShardsT> stored = std::move(provenance.shards);
  if (!stored) return take_from_flags(provenance.flags);
  return {stored->count, {stored->held.begin(), stored->held.end()}, stored->whole_digest};
}

void Shards::put_in(format::ProvenanceT& provenance) const {
  if (!lacks_some()) return;
  provenance.shards = std::make_unique<format::ShardsT>();
  provenance.shards->count = count;
  provenance.shards->held.assign(held.begin(), held.end());
  provenance.shards->whole_digest = whole_digest;
}

std::string Shards::missing() const {
  std::vector<std::string> numbers;
  for (int64_t shard = 0; shard < count && numbers.size() <= kMostShardsNamed; ++shard) {
    if (!held.contains(shard + 1))
      numbers.push_back(numbers.size() < kMostShardsNamed ? std::to_string(shard + 1) : "...");
  }
  return sprint("{} of {}", join(numbers), count);
}

std::string Shards::as_flag() const {
  if (!lacks_some()) return "";
  std::vector<std::string> numbers;
  numbers.reserve(held.size());
  for (const int64_t shard : held) numbers.push_back(std::to_string(shard));
  return sprint("{}{}/{}", kShardFlag, join(numbers, ","), count);
}

}  // namespace pyhip_aot::tools
