// Logs of BLAS calls: hipblaslt-bench commands, and TunableOp's CSV.
#include <algorithm>
#include <array>

#include "tools/import/lines.h"

namespace pyhip_aot::tools {
namespace {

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
  bool is_set(const char* flag) const {
    return !contains(std::array{"0", "false"}, text({flag}, "0"));
  }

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

// "0" for none, "1" for one scale and "2" for one a row; the higher modes are for blocks of 16
// or 32.
std::string scale_mode(const BenchCommand& command, const char* flag, const char* otherwise) {
  static const Fields kOldNames = {{"", "1"}, {"s", "1"}, {"v", "2"}};
  const std::string mode = command.text({flag}, otherwise);
  return kOldNames.contains(mode) ? kOldNames.at(mode) : mode;
}

void set_bench_scales(Wanted& wanted, const BenchCommand& command) {
  constexpr std::string_view kMx = "3";
  constexpr std::string_view kShuffledMx = "1001";
  const std::string given = scale_mode(command, "--scalea", "0");
  const std::string b = scale_mode(command, "--scaleb", given.c_str());
  const std::string a = command.has("--scalea") ? given : b;
  const bool is_by_tensor = (a == "0" || a == "1") && (b == "0" || b == "1");
  if (wanted.op == "gemm") {
    if (a != "0" || b != "0") wanted.obstacle = "it scales its 16-bit inputs";
  } else if (wanted.op == "gemm_fp8" && (is_by_tensor || (a == "2" && b == "2"))) {
    wanted.fields["scaling"] = is_by_tensor ? "tensor" : "row";
  } else if (a != b) {
    wanted.obstacle = sprint("no op scales its inputs in two ways (--scaleA {} --scaleB {})", a, b);
  } else if (wanted.op == "gemm_fp8" && (a == kMx || a == kShuffledMx)) {
    wanted.obstacle = sprint("no op takes MXFP8, with a scale for each 32 (--scaleA {})", a);
  } else if (wanted.op == "gemm_mxfp4" && a == kShuffledMx) {
    wanted.fields["scale_layout"] = "shuffled";
  } else if (wanted.op == "gemm_fp8" || (a != kMx && a != "0")) {  // logs may omit FP4's mode
    wanted.obstacle = sprint("{} lacks the scales of --scaleA {}", wanted.op, a);
  }
}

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
  set_bench_scales(wanted, command);
  if (command.is_set("--swizzlea")) wanted.fields["b_layout"] = "shuffled";
  if (command.is_set("--swizzleb"))
    wanted.obstacle = "no op takes swizzled activations (--swizzleB)";
  if (command.is_set("--gradient") || command.is_set("--use_e"))
    wanted.obstacle = "no op has the outputs of --gradient or --use_e";
  if (parse_real(command.text({"--alpha"}, "1")) != 1 ||
      parse_real(command.text({"--beta"}, "0")) != 0) {
    wanted.obstacle = "an alpha other than 1, or a beta other than 0, is not our gemm";
  }
  if (command.is_set("--grouped_gemm")) wanted.obstacle = "a grouped GEMM is not our gemm";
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

}  // namespace

bool read_hipblaslt_log(Source& source) {
  constexpr std::string_view kProgram = "hipblaslt-bench ";
  std::string text = lower(source.text);
  std::ranges::replace(text, '\t', ' ');
  int64_t commands = 0;
  int64_t other_lines = 0;
  for_each_line(text, [&](int number, std::string_view line) {
    const size_t start = line.find(kProgram);
    if (is_comment(line) || start == line.npos || line.find(" -", start) == line.npos) {
      ++other_lines;
    } else {
      ++commands;
      add_line(source, number, [&] {
        if (line.rfind(kProgram) > line.find(" -", start))
          refuse("a command is cut short here, and another follows it on the same line");
        return read_bench_command(BenchCommand(split(line.substr(start), " \"")));
      });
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
    } else if (!is_comment(cells[0]) && op.size() > 1 && op[0].ends_with("tunableop") &&
               op[0] != "tunableop") {
      is_ours = true;
      add_line(source, number, [&] {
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

}  // namespace pyhip_aot::tools
