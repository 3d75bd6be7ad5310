// Lines of three numbers, which are M, N and K unless a line above them says otherwise.
#include <algorithm>
#include <array>
#include <cmath>

#include "tools/import/lines.h"
#include "tools/support/cell_numbers.h"

namespace pyhip_aot::tools {
namespace {

constexpr std::string_view kListMarks = ",;|\t xX*\"()[]`";
constexpr std::string_view kUsualOrder = "mnk";

int64_t numbers_in(const Words& words) { return std::ranges::count_if(words, is_numeric); }

// Quotes keep a number such as "1,024" in one piece.
Words words_of(std::string_view line) {
  Words cells = split_csv_line(line, ',').cells;
  return cells.size() == 3 && numbers_in(cells) == 3 ? cells : split(line, kListMarks);
}

bool is_shape(std::string_view line) {
  const Words words = words_of(line);
  return !is_comment(line) && words.size() == 3 && numbers_in(words) == 3;
}

// Two numbers make a short line a row, so that a damaged first one is not taken for a title.
bool is_meant_for_a_shape(std::string_view line) {
  const Words words = words_of(line);
  const auto is_whole = [](const std::string& word) {
    const std::optional<double> number = parse_real(word);
    return number && *number == std::floor(*number);
  };
  const bool starts_as_one =
      words.size() >= 3 && std::all_of(words.begin(), words.begin() + 3, is_numeric);
  return starts_as_one || (words.size() <= 4 && std::ranges::count_if(words, is_whole) >= 2);
}

// Whether the line could name three columns of rows such as `row`.
bool has_three_names(std::string_view line, std::string_view row) {
  const bool is_remark = is_comment(line);
  if (is_remark) line = trim(line.substr(1));
  const size_t mark = std::min(row.find_first_of(",;|\tx"), row.size());
  if (!is_remark) return split(line, mark < row.size() ? row.substr(mark, 1) : " ").size() == 3;
  // Any remark may have three words, so those need more to show for it.
  constexpr std::array kSizeNames = {"m", "n", "k", "batch", "tokens", "rows", "cols", "hidden"};
  const Words names = split(lower(line), ",;|\t ");
  return names.size() == 3 && numbers_in(names) == 0 &&
         (split(line, ",;|\t").size() == 3 ||
          std::ranges::any_of(names, [&](const auto& name) { return contains(kSizeNames, name); }));
}

// Such as "nkm", if the line has each of those as a word, once.
std::string order_named_by(std::string_view line) {
  std::string order;
  for (const std::string& word : split(lower(line), sprint("{}#:.", kListMarks))) {
    if (word.size() == 1 && contains(kUsualOrder, word[0])) order += word;
  }
  return std::ranges::is_permutation(order, kUsualOrder) ? order : "";
}

Wanted read_shape(std::string_view line, std::string_view order, const std::string& op) {
  if (!is_shape(line))
    refuse("expected M,N,K as three whole numbers, not \"{}\"", line.substr(0, 80));
  const Words words = words_of(line);
  const auto size = [&](std::string_view name) {
    return integer_in_cell(words[order.find(name)], name, line.find(',') != line.npos ? ',' : ' ')
        .value_or(0);
  };
  return {"", op, gemm_shape(size("m"), size("n"), size("k"))};
}

}  // namespace

bool read_bare_list(Source& source) {
  std::vector<std::pair<int, std::string_view>> lines;
  for_each_line(source.text, [&](int number, std::string_view line) {
    if (!split(line, kListMarks).empty()) lines.emplace_back(number, line);
  });
  if (std::ranges::none_of(lines, [](const auto& line) { return is_shape(line.second); }))
    return false;
  const auto first = std::ranges::find_if(lines, [](const auto& line) {
    return !is_comment(line.second) && is_meant_for_a_shape(line.second);
  });
  source.file.format = "list of M,N,K";
  std::string order(kUsualOrder);
  for (auto next = lines.begin(); next != lines.end(); ++next) {
    const int number = next->first;
    const std::string_view line = next->second;
    const std::string named = order_named_by(line);
    const bool is_header = !named.empty() && split(line, sprint("{}#", kListMarks)).size() == 3;
    if (next >= first && !is_comment(line) && !is_header) {
      const std::string& op = source.op_or_ask();
      add_line(source, number, [&] { return read_shape(line, order, op); });
      continue;
    }
    ++source.file.other_lines;
    const bool heads_the_rows =
        next < first && (next + 1 == first || (!is_comment(line) && is_comment(next[1].second)));
    if (is_header) {
      order = named;
    } else if (named.empty() ? heads_the_rows && has_three_names(line, first->second)
                             : named != order) {
      refuse(
          "{}: the columns \"{}\" could be in any order; name them M, N and K, on a line of their "
          "own",
          source.where(number), line.substr(0, 80));
    }
  }
  return true;
}

}  // namespace pyhip_aot::tools
