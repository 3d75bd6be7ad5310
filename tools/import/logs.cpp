// Files with one call a line: hipblaslt-bench commands, TunableOp's CSV and our own miss log.
#include <algorithm>
#include <array>
#include <functional>

#include "tools/import/formats.h"
#include "tools/support/csv.h"

namespace pyhip_aot::tools {
namespace {

using Words = std::vector<std::string>;

template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (!trim(line).empty() && !is_comment(trim(line))) visit(number, line);
  }
}

int64_t size_from(std::string_view text, std::string_view what) {
  const std::optional<int64_t> size = parse_integer(text);
  if (!size) refuse("{} is \"{}\", not a whole number", what, text);
  return *size;
}

class BenchCommand {
 public:
  explicit BenchCommand(const Words& words) {
    const auto is_flag = [](const std::string& word) {
      return word.starts_with('-') && !parse_real(word);
    };
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (!is_flag(*word)) continue;
      const size_t equals = word->find('=');
      const bool has_value = word + 1 != words.end() && !is_flag(word[1]);
      std::string& value = flags_[word->substr(0, equals)];
      if (equals != word->npos || has_value)
        value = equals != word->npos ? word->substr(equals + 1) : word[1];
    }
  }

  bool has(const std::string& flag) const { return flags_.contains(flag); }

  std::string text(std::initializer_list<const char*> names,
                   const char* otherwise = nullptr) const {
    for (const char* name : names) {
      if (has(name)) return flags_.at(name);
    }
    if (otherwise == nullptr)
      refuse("the command has no {}; is the line cut short?", *names.begin());
    return otherwise;
  }

  int64_t size(std::initializer_list<const char*> names) const {
    return size_from(text(names), *names.begin());
  }

  char transpose(const char* flag) const {
    const std::string value = text({flag});
    if (!contains(std::array{"n", "t", "c"}, value))
      refuse("{} is \"{}\", not N or T", flag, value);
    return value[0];
  }

 private:
  Fields flags_;
};

Wanted read_bench_command(const BenchCommand& command) {
  Wanted wanted = {"", "",
                   gemm_shape(command.size({"-n", "--sizen"}), command.size({"-m", "--sizem"}),
                              command.size({"-k", "--sizek"}))};
  wanted.calls = 1;
  set_blas_layouts(wanted, command.transpose("--transa"), command.transpose("--transb"));
  const auto type_of = [&](const char* flag) {
    return our_dtype(command.text({flag, "--precision", "-r"}));
  };
  set_gemm_types(wanted, type_of("--a_type"), type_of("--d_type"));
  for (const auto& [theirs, ours] : Fields{{"--lda", "ldb"}, {"--ldb", "lda"}, {"--ldd", "ldc"}}) {
    if (command.has(theirs)) wanted.extras[ours] = command.text({theirs.c_str()});
  }
  if (command.has("--bias_vector")) wanted.fields["bias"] = "1";
  if (const std::string batch = command.text({"--batch_count"}, "1"); batch != "1")
    wanted.fields["batch"] = batch;
  if (const std::string activation = command.text({"--activation_type"}, "none");
      activation != "none") {
    static const Fields kOurNames = {{"gelu", "gelu_tanh"}, {"swish", "silu"}};
    wanted.fields["activation"] =
        kOurNames.contains(activation) ? kOurNames.at(activation) : activation;
  }
  if (wanted.op == "gemm_fp8") {
    static const Fields kScalings = {{"2", "row"}, {"3", "block"}};
    const std::string mode = command.text({"--scalea"}, "0");
    wanted.fields["scaling"] = kScalings.contains(mode) ? kScalings.at(mode) : "tensor";
  }
  if (parse_real(command.text({"--alpha"}, "1")) != 1 ||
      parse_real(command.text({"--beta"}, "0")) != 0) {
    wanted.obstacle = "an alpha other than 1, or a beta other than 0, is not our gemm";
  }
  if (command.has("--grouped_gemm")) wanted.obstacle = "a grouped GEMM is not our gemm";
  if (type_of("--a_type") != type_of("--b_type"))
    wanted.obstacle = "its two inputs have different types";
  return wanted;
}

// Takes one type off the front of `names`; FP8's have an underscore in them.
std::string take_torch_type(std::span<const std::string>& names) {
  if (names.empty()) refuse("the op's name has no type in it");
  const size_t words = names[0].starts_with("float8") || names[0].starts_with("float4")
                           ? std::min<size_t>(2, names.size())
                           : 1;
  const std::string type =
      our_dtype(join({names.begin(), names.begin() + static_cast<ptrdiff_t>(words)}, "_"));
  names = names.subspan(words);
  return type;
}

Wanted read_tunable_op(const Words& op, const Words& signature) {
  if (signature.size() < 4 || signature[0].size() != 2 ||
      signature[0].find_first_not_of("nt") != std::string::npos) {
    refuse("\"{}\" is not a signature such as tn_4096_16_4096", join(signature, "_"));
  }
  Wanted wanted = {"", "",
                   gemm_shape(size_from(signature[2], "m"), size_from(signature[1], "n"),
                              size_from(signature[3], "k"))};
  set_blas_layouts(wanted, signature[0][0], signature[0][1]);
  const auto after = [&](const char* tag, size_t skip = 0) {
    const size_t at = std::ranges::find(signature, tag) - signature.begin() + 1 + skip;
    return at < signature.size() ? signature[at] : "";
  };
  if (!after("ld", 2).empty())
    wanted.extras = {{"ldb", after("ld")}, {"lda", after("ld", 1)}, {"ldc", after("ld", 2)}};

  std::span<const std::string> types = std::span(op).subspan(1);
  const std::string input = take_torch_type(types);
  std::string output = input;
  if (op[0] == "scaledgemmtunableop") {
    if (take_torch_type(types) != input) wanted.obstacle = "its two inputs have different types";
    output = take_torch_type(types);
    wanted.fields["scaling"] = after("rw") == "1" ? "row" : "tensor";
    if (!after("bias").empty() && after("bias") != "none") wanted.fields["bias"] = "1";
  } else if (op[0] == "gemmandbiastunableop") {
    wanted.fields["bias"] = "1";
  } else if (op[0] == "gemmstridedbatchedtunableop") {
    const std::string batch =
        std::to_string(size_from(signature.size() > 5 ? signature[5] : "", "the batch count"));
    if (batch != "1") wanted.fields["batch"] = batch;
  } else if (op[0] != "gemmtunableop") {
    wanted.obstacle = op[0] + " is not a GEMM that we know";
  }
  set_gemm_types(wanted, input, output);
  return wanted;
}

constexpr std::string_view kListMarks = ",;|\t xX*\"()[]`";

// The whole numbers among a line's words. A data frame writes 4096 as 4096.0.
std::vector<int64_t> sizes_in(std::string_view line) {
  std::vector<int64_t> sizes;
  for (std::string& word : split(line, kListMarks)) {
    if (word.ends_with(".0")) word.resize(word.size() - 2);
    if (const std::optional<int64_t> size = parse_integer(word)) sizes.push_back(*size);
  }
  return sizes;
}

bool is_shape(std::string_view line) {
  return split(line, kListMarks).size() == 3 && sizes_in(line).size() == 3;
}

// Whether `line` is cut into three as `row` is, yet is not M, N and K.
bool names_other_columns(std::string_view line, std::string_view row) {
  const size_t mark = std::min(row.find_first_of(",;|\tx"), row.size());
  return split(line, mark < row.size() ? row.substr(mark, 1) : " ").size() == 3 &&
         split(lower(line), kListMarks) != Words{"m", "n", "k"};
}

void add(Source& source, int line, const std::function<Wanted()>& read) {
  source.faults.attempt(source.where(line), [&] {
    Wanted wanted = read();
    wanted.where = source.where(line);
    source.file.wanted.push_back(std::move(wanted));
  });
}

}  // namespace

bool read_hipblaslt_log(Source& source) {
  constexpr std::string_view kProgram = "hipblaslt-bench ";
  std::string text = lower(source.text);
  std::ranges::replace(text, '\t', ' ');
  int64_t commands = 0;
  int64_t other_lines = 0;
  for_each_line(text, [&](int number, std::string_view line) {
    const size_t start = line.find(kProgram);
    if (start == line.npos || line.find(" -", start) == line.npos) {
      ++other_lines;
    } else {
      ++commands;
      add(source, number,
          [&] { return read_bench_command(BenchCommand(split(line.substr(start), " \""))); });
    }
  });
  if (commands == 0) return false;
  source.file.format = "hipblaslt-bench log";
  source.file.other_lines = other_lines;
  return true;
}

bool read_tunableop_csv(Source& source) {
  const std::string text = lower(source.text);
  const size_t first = std::min(text.find("tunableop_"), text.find("validator"));
  if (first == text.npos) return false;
  std::string target;
  bool is_ours = false;
  int64_t other_lines = 0;
  // No cell that matters holds any of the separators, so all of them can count.
  for_each_line(text, [&](int number, std::string_view line) {
    const Words cells = split(line, ",;\t|\" ");
    if (cells.empty()) return;
    const Words op = split(cells[0], "_");
    if (cells[0] == "validator" && cells.size() > 2) {
      is_ours = true;
      if (cells[1] == "gcn_arch_name") target = cells[2];
    } else if (op.size() > 1 && op[0].ends_with("tunableop") && op[0] != "tunableop") {
      is_ours = true;
      add(source, number, [&] {
        Wanted wanted = read_tunable_op(op, split(cells.size() > 1 ? cells[1] : "", "_"));
        wanted.target = target;
        return wanted;
      });
    } else {
      ++other_lines;
    }
  });
  if (is_ours)
    std::tie(source.file.format, source.file.other_lines) =
        std::pair("PyTorch TunableOp CSV", other_lines);
  return is_ours;
}

bool read_miss_log(Source& source) {
  const std::string text = lower(source.text);
  const auto is_problem = [](const Words& words) {
    return words.size() > 1 && is_plain_name(words[0]) &&
           std::all_of(words.begin() + 1, words.end(),
                       [](const std::string& w) { return split(w, "=").size() == 2; });
  };
  bool has_begun = false;
  int64_t title_lines = 0;
  for_each_line(text, [&](int number, std::string_view line) {
    const Words words = split(line, " \t\"");
    has_begun |= is_problem(words);
    if (!has_begun) {
      ++title_lines;
      return;
    }
    add(source, number, [&] {
      if (!is_problem(words)) refuse("expected OP key=value..., not \"{}\"", line.substr(0, 80));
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
    });
  });
  if (!has_begun) return false;
  source.file.format = "miss log";
  source.file.other_lines = title_lines;
  return true;
}

bool read_bare_list(Source& source) {
  std::vector<std::pair<int, std::string_view>> lines;
  for_each_line(source.text, [&](int number, std::string_view line) {
    if (!split(line, kListMarks).empty()) lines.emplace_back(number, line);
  });
  if (std::ranges::none_of(lines, [](const auto& line) { return is_shape(line.second); }))
    return false;
  // Two numbers make a short line a row, so that a damaged first one is not taken for a title.
  const auto first = std::ranges::find_if(lines, [](const auto& line) {
    return sizes_in(line.second).size() >= 2 && split(line.second, kListMarks).size() <= 4;
  });
  if (first != lines.begin() && names_other_columns(first[-1].second, first->second)) {
    refuse("{}: the columns \"{}\" could be in any order; name them M, N and K",
           source.where(first[-1].first), first[-1].second.substr(0, 80));
  }
  source.file.format = "list of M,N,K";
  source.file.other_lines = first - lines.begin();
  const std::string& op = source.op_or_ask();
  for (auto row = first; row != lines.end(); ++row) {
    add(source, row->first, [&] {
      if (!is_shape(row->second))
        refuse("expected M,N,K as three whole numbers, not \"{}\"", row->second.substr(0, 80));
      const std::vector<int64_t> sizes = sizes_in(row->second);
      return Wanted{"", op, gemm_shape(sizes[0], sizes[1], sizes[2])};
    });
  }
  return true;
}

}  // namespace pyhip_aot::tools
