// The runtime's log of problems that had no exact row: "OP key=value... target=T cus=N".
#include <algorithm>
#include <set>

#include "tools/import/lines.h"

namespace pyhip_aot::tools {
namespace {

// The runtime puts this after a line that a full disk cut short, when it next writes.
constexpr std::string_view kCutMark = "<cut>";
constexpr size_t kMaxLinesNamed = 20;

bool is_setting(const std::string& word) { return split(word, "=").size() == 2; }

bool is_miss(const Words& words) {
  return words.size() > 1 && is_plain_name(words[0]) &&
         std::all_of(words.begin() + 1, words.end(), is_setting);
}

bool is_start_of_miss(const Words& words) {
  return is_plain_name(words[0]) &&
         (words.size() == 1 || std::all_of(words.begin() + 1, words.end() - 1, is_setting));
}

std::string repeated_key(const Words& words) {
  std::set<std::string> keys;
  for (const std::string& word : std::span(words).subspan(1)) {
    std::string key = word.substr(0, word.find('='));
    if (!keys.insert(key).second) return key;
  }
  return "";
}

Wanted read_miss(const Words& words) {
  if (!is_miss(words))
    refuse("expected OP key=value..., not \"{}\"", join(words, " ").substr(0, 80));
  Wanted wanted = {"", words[0], {}};
  wanted.calls = 1;
  for (const std::string& word : std::span(words).subspan(1)) {
    const Words pair = split(word, "=");
    if (pair[0] == "target") {
      wanted.target = pair[1];
    } else if (pair[0] == "cus") {
      wanted.cus = size_from(pair[1], "cus");
    } else {
      wanted.fields[pair[0]] = pair[1];
    }
  }
  return wanted;
}

struct MissLine {
  int number;
  Words words;
  bool is_marked_cut;

  bool has_target() const {
    return std::ranges::any_of(words, [](const auto& word) { return word.starts_with("target="); });
  }
};

MissLine parse_miss_line(int number, std::string_view line) {
  return {number, split(line.substr(0, std::min(line.find(" #"), line.find(kCutMark))), " \t\""),
          line.ends_with(kCutMark)};
}

// What the file as a whole tells of its lines.
struct MissLogSurvey {
  explicit MissLogSurvey(std::string_view text) {
    int lines = 0;
    bool has_target = false;
    Words last;
    std::set<std::string> endings;
    for_each_line(text, [&](int number, std::string_view line) {
      is_full |= line.starts_with("# full");
      last.clear();
      const MissLine miss = parse_miss_line(number, line);
      if (is_comment(line) || miss.words.empty()) return;
      if (first_line == 0 && (is_miss(miss.words) || miss.is_marked_cut)) first_line = number;
      has_target |= miss.has_target() || miss.is_marked_cut;
      ++lines;
      unfinished_line = number;
      if (miss.has_target() && !endings.insert(miss.words.back()).second) return;
      last = miss.words;
    });
    is_full &= (has_target && first_line > 0) || lines == 0;  // any list may have such a remark
    // A list typed by hand may name no target. One line alone, with no line feed, is not one.
    const bool is_finished = text.ends_with('\n') || last.empty();
    needs_target = has_target || (lines == 1 && !is_finished);
    // With no line feed, cus=30 may be the start of cus=304, unless an earlier line ends so too.
    if (is_finished || !needs_target ||
        (last.back().starts_with("cus=") && last.back().size() >= std::size("cus=30"))) {
      unfinished_line = 0;
    }
  }

  bool is_cut(const MissLine& line) const {
    if (line.is_marked_cut || line.number == unfinished_line) return true;
    return is_start_of_miss(line.words) &&
           (!is_miss(line.words) || (needs_target && !line.has_target()));
  }

  int first_line = 0;       // of the first miss; 0 if this is no miss log
  int unfinished_line = 0;  // the last, if it may have lost its end
  bool needs_target = false;
  bool is_full = false;
};

}  // namespace

bool read_miss_log(Source& source) {
  if (source.text.find('=') == std::string::npos && !source.text.starts_with("# full"))
    return false;
  const std::string text = lower(source.text);
  const MissLogSurvey survey(text);
  if (survey.first_line == 0 && !survey.is_full) return false;
  ShapeFile& file = source.file;
  file.format = "miss log";
  size_t skipped = 0;
  for_each_line(text, [&](int number, std::string_view line) {
    const MissLine miss = parse_miss_line(number, line);
    if (is_comment(line) || miss.words.empty() ||
        (number < survey.first_line && !is_start_of_miss(miss.words))) {
      ++file.other_lines;
      return;
    }
    const std::string repeated = is_start_of_miss(miss.words) ? repeated_key(miss.words) : "";
    if (repeated.empty() && !survey.is_cut(miss))
      return add_line(source, number, [&] { return read_miss(miss.words); });
    ++file.other_lines;
    if (++skipped > kMaxLinesNamed) return;
    file.notes.push_back(sprint(
        "{}: skipped, since {}: {}", source.where(number),
        repeated.empty() ? "it is cut short"
                         : sprint("it gives {} twice, as if cut and joined to the next", repeated),
        line.substr(0, 120)));
  });
  if (skipped > 0) {
    file.notes.push_back(sprint("{}: {} skipped", source.name,
                                counted(static_cast<int64_t>(skipped), "damaged line")));
  }
  if (survey.is_full) {
    file.notes.push_back(
        sprint("{} was full, so later misses are not in it; remove it, or raise max_miss_log_bytes",
               source.name));
  }
  return true;
}

}  // namespace pyhip_aot::tools
