#include "tools/build/model_choices.h"

#include <map>

#include "tools/support/parallel.h"

namespace pyhip_aot::tools {
namespace {

constexpr int64_t kRowsWorthAThread = 16;

// A line of the file: a row's key and CU count, a colon, and the variant with its parameters.
std::string spell_place(const Row& row) {
  std::string text;
  for (const int64_t value : row.key) text += std::to_string(value) + " ";
  return text + std::to_string(row.cus);
}

std::string choose(const Row& row, const CompiledOp& op) {
  const std::vector<Candidate> candidates = op.candidates(row.key, row.cus);
  if (candidates.empty()) return "";
  std::string text = candidates[0].variant->spec().name;
  for (const auto& [name, value] :
       candidates[0].variant->spell_parameters(candidates[0].parameters))
    text += sprint(" {}={}", name, value);
  return text;
}

std::map<std::string, std::string> read_choices(const fs::path& file, const std::string& heading) {
  std::map<std::string, std::string> choices;
  const std::string text = fs::exists(file) ? read_file(file) : "";
  if (!text.starts_with(heading)) return choices;
  for (const std::string& line : split(text, "\n")) {
    if (const std::vector<std::string> parts = split(line, ":"); parts.size() == 2)
      choices[parts[0]] = parts[1];
  }
  return choices;
}

}  // namespace

void fill_from_model(std::vector<Row>& rows, const CompiledOp& op, const fs::path& file,
                     uint64_t model_digest) {
  std::string text = sprint("{:016x}\n", model_digest);
  std::map<std::string, std::string> choices = read_choices(file, text);
  std::vector<std::pair<const Row*, std::string*>> unchosen;
  for (const Row& row : rows) {
    if (!row.variant.empty()) continue;
    const auto [choice, is_new] = choices.try_emplace(spell_place(row));
    if (is_new) unchosen.emplace_back(&row, &choice->second);
  }
  if (choices.empty()) return;
  const auto choose_range = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) *unchosen[i].second = choose(*unchosen[i].first, op);
    return true;
  };
  map_ranges(std::ssize(unchosen), kRowsWorthAThread, choose_range);

  for (Row& row : rows) {
    if (!row.variant.empty()) continue;
    const std::string place = spell_place(row);
    const std::vector<std::string> words = split(choices.at(place), " =");
    if (words.empty()) continue;
    row.variant = words[0];
    for (size_t i = 1; i + 1 < words.size(); i += 2) row.parameters[words[i]] = words[i + 1];
    text += sprint("{}:{}\n", place, choices.at(place));
  }
  update_file(file, text);
}

}  // namespace pyhip_aot::tools
