// CSV files with a header: AITER's GEMM and MoE tables, and plain lists of M, N and K.
#include <array>

#include "tools/import/formats.h"
#include "tools/support/csv.h"

namespace pyhip_aot::tools {
namespace {

bool mentions(std::string_view text, std::string_view word) { return text.find(word) != text.npos; }

// What a kernel's or a file's name says of the op, if anything.
bool set_op_by_name(Wanted& wanted, const std::string& name) {
  if (mentions(name, "a4w4") || mentions(name, "f4gemm")) {
    wanted.op = "gemm_mxfp4";
    wanted.fields.insert(
        {{"a_format", "mxfp4"}, {"b_layout", "shuffled"}, {"scale_layout", "shuffled"}});
  } else if (mentions(name, "a8w8")) {
    wanted.op = "gemm_fp8";
    wanted.fields["scaling"] = mentions(name, "blockscale") ? "block" : "row";
    if (mentions(name, "bpreshuffle")) wanted.fields["b_layout"] = "shuffled";
    if (mentions(name, "blockscale_bpreshuffle")) wanted.fields["a_scale_layout"] = "km";
  }
  return !wanted.op.empty();
}

class SheetReader {
 public:
  SheetReader(const CsvSheet& sheet, const Source& source) : sheet_(sheet), source_(source) {
    // A row for which the tuner found nothing has no kernel, so the other rows speak for it.
    for (const CsvRecord& record : sheet.records()) {
      Wanted probe;
      if (kernel_name_.empty() && set_op_by_name(probe, word(record, "kernelname")))
        kernel_name_ = word(record, "kernelname");
    }
  }

  bool is_moe() const { return sheet_.has("model_dim"); }
  bool is_aiter() const {
    return is_moe() || sheet_.has("cu_num") || sheet_.has("kernelname") || sheet_.has("outdtype");
  }

  Wanted read(const CsvRecord& record) const {
    sheet_.refuse_stray_cells(record);
    Wanted wanted = is_moe() ? read_moe(record) : read_gemm(record);
    wanted.where = source_.where(record.line);
    wanted.target = word(record, sheet_.has("gfx") ? "gfx" : "target");
    wanted.cus = sheet_.integer(record, sheet_.has("cu_num") ? "cu_num" : "cus").value_or(0);
    wanted.calls = sheet_.integer(record, "calls").value_or(0);
    return wanted;
  }

  // Sets the op for a sheet whose rows do not state their types.
  void name_op(Wanted& wanted) const {
    if (set_op_by_name(wanted, kernel_name_)) return;
    const std::string file_name = lower(source_.file.path.filename().string());
    if (Wanted named = wanted; set_op_by_name(named, file_name) &&
                               (source_.hints.op.empty() || source_.hints.op == named.op)) {
      wanted = named;
    } else {
      wanted.op = source_.op_or_ask();
    }
  }

 private:
  std::string word(const CsvRecord& record, std::string_view column) const {
    return lower(sheet_.cell(record, column));
  }

  // "silu" from ActivationType.Silu.
  std::string enumerator(const CsvRecord& record, std::string_view column) const {
    const std::string text = word(record, column);
    return text.substr(text.rfind('.') + 1);
  }

  int64_t size(const CsvRecord& record, std::string_view column) const {
    const std::optional<int64_t> value = sheet_.integer(record, column);
    if (!value) refuse("{} is empty", column);
    return *value;
  }

  bool truth(const CsvRecord& record, std::string_view column) const {
    const std::string text = word(record, column);
    if (contains(std::array{"true", "yes", "1", "1.0", "wahr", "vrai", "verdadero"}, text))
      return true;
    if (contains(std::array{"", "false", "no", "0", "0.0", "falsch", "faux", "falso"}, text))
      return false;
    refuse("{}={} is neither True nor False", column, text);
  }

  Wanted read_gemm(const CsvRecord& record) const {
    Wanted wanted = {"", "", gemm_shape(size(record, "m"), size(record, "n"), size(record, "k"))};
    const int64_t batch = sheet_.integer(record, sheet_.has("b") ? "b" : "batch").value_or(1);
    if (batch != 1) wanted.fields["batch"] = std::to_string(batch);
    if (truth(record, "bias")) wanted.fields["bias"] = "1";
    if (truth(record, "bpreshuffle")) wanted.fields["b_layout"] = "shuffled";
    for (const auto& [option, plain] : Fields{{"a_layout", "mk"},
                                              {"b_layout", "nk"},
                                              {"activation", "none"},
                                              {"a_scale_layout", "mk"},
                                              {"scale_layout", "plain"},
                                              {"batch_invariant", "0"}}) {
      if (!word(record, option).empty() && word(record, option) != plain)
        wanted.fields[option] = word(record, option);
    }
    if (const std::string input = our_dtype(sheet_.cell(record, "dtype")); !input.empty()) {
      const std::string output = our_dtype(sheet_.cell(record, "outdtype"));
      const bool is_quantised = input == "fp8" || input == "fp4";
      set_gemm_types(wanted, input, !output.empty() ? output : (is_quantised ? "bf16" : input));
      if (wanted.op == "gemm" && truth(record, "scaleab"))
        wanted.obstacle = "it scales its 16-bit inputs";
    }
    const std::string weights = our_dtype(sheet_.cell(record, "q_dtype_w"));
    if (!weights.empty() && weights != "fp8" && weights != "fp4")
      wanted.obstacle = "no op takes weights in " + weights;
    // A type tells the op only where nothing names one.
    const std::string named = sheet_.has("op") ? word(record, "op") : source_.hints.op;
    if (!named.empty() && !is_aiter() && (sheet_.has("op") || wanted.op == "gemm")) {
      wanted.op = named;
      if (auto dtype = wanted.fields.extract("dtype")) wanted.extras.insert(std::move(dtype));
    }
    for (const std::string& column : sheet_.header()) {
      if (!word(record, column).empty()) wanted.extras.try_emplace(column, word(record, column));
    }
    wanted.extras.erase("bias");  // read above, in all its spellings
    return wanted;
  }

  Wanted read_moe(const CsvRecord& record) const {
    Wanted wanted = {"", "moe", {}};
    for (const auto& [theirs, ours] : Fields{{"token", "tokens"},
                                             {"model_dim", "hidden"},
                                             {"inter_dim", "inter"},
                                             {"expert", "experts"},
                                             {"topk", "topk"}}) {
      wanted.fields[ours] = std::to_string(size(record, theirs));
    }
    if (const std::string activation = enumerator(record, "act_type");
        !activation.empty() && activation != "silu") {
      wanted.fields["activation"] = activation;
    }
    if (sheet_.has("use_g1u1") && !truth(record, "use_g1u1")) wanted.fields["gated"] = "0";
    static const Fields kQuantisations = {{"per_tensor", "fp8_tensor"},
                                          {"per_token", "fp8_row"},
                                          {"per_1x128", "fp8_block"},
                                          {"per_128x128", "fp8_block"},
                                          {"per_1x32", "mxfp4"}};
    const std::string quantisation = enumerator(record, "q_type");
    const std::string weights = our_dtype(sheet_.cell(record, "q_dtype_w"));
    if (!quantisation.empty() && quantisation != "no") {
      wanted.fields["quant"] =
          kQuantisations.contains(quantisation) ? kQuantisations.at(quantisation) : quantisation;
      if (weights != "fp8" && weights != "fp4")
        wanted.obstacle = "no op takes weights in " + weights;
    }
    if (truth(record, "doweight_stage1"))
      wanted.obstacle = "no op applies routing weights in the first stage";
    return wanted;
  }

  const CsvSheet& sheet_;
  const Source& source_;
  std::string kernel_name_;
};

}  // namespace

bool read_shape_sheet(Source& source) {
  const std::optional<CsvSheet> sheet =
      CsvSheet::find(source.text, [](const CsvSheet::Header& header) {
        return (contains(header, "m") && contains(header, "n") && contains(header, "k")) ||
               (contains(header, "model_dim") && contains(header, "inter_dim"));
      });
  if (!sheet) return false;
  source.faults.attempt(source.where(sheet->header_line()),
                        [&] { sheet->refuse_repeated_columns(); });
  const SheetReader reader(*sheet, source);
  source.file.format = reader.is_aiter() ? "AITER CSV" : "list of M,N,K";
  for (const CsvRecord& record : sheet->records()) {
    source.faults.attempt(source.where(record.line),
                          [&] { source.file.wanted.push_back(reader.read(record)); });
  }
  for (Wanted& wanted : source.file.wanted) {
    if (wanted.op.empty()) reader.name_op(wanted);
  }
  return true;
}

}  // namespace pyhip_aot::tools
