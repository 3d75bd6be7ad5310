#include "tools/pack/section_flags.h"

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr std::string_view kShardFlag = " --shard ";
constexpr size_t kMostShardsNamed = 16;

}  // namespace

SectionFlags SectionFlags::parse(const std::string& text) {
  const size_t at = text.rfind(kShardFlag);
  if (at == std::string::npos) return {text};
  SectionFlags flags = {text.substr(0, at)};
  std::vector<std::string> numbers = split(text.substr(at + kShardFlag.size()), ",/");
  if (numbers.empty()) return {text};
  flags.shard_count = parse_integer(numbers.back()).value_or(0);
  numbers.pop_back();
  for (const std::string& number : numbers) flags.shards.insert(parse_integer(number).value_or(0));
  return flags;
}

std::string SectionFlags::missing_shards() const {
  std::vector<std::string> missing;
  for (int64_t shard = 0; shard < shard_count && missing.size() <= kMostShardsNamed; ++shard) {
    if (!shards.contains(shard + 1))
      missing.push_back(missing.size() < kMostShardsNamed ? std::to_string(shard + 1) : "...");
  }
  return sprint("{} of {}", join(missing), shard_count);
}

std::string SectionFlags::text() const {
  if (!lacks_shards()) return compiler;
  std::vector<std::string> numbers;
  numbers.reserve(shards.size());
  for (const int64_t shard : shards) numbers.push_back(std::to_string(shard));
  return sprint("{}{}{}/{}", compiler, kShardFlag, join(numbers, ","), shard_count);
}

}  // namespace pyhip_aot::tools
