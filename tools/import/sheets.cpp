// CSV files with a header: AITER's GEMM and MoE tables, and plain lists of M, N and K.
#include <array>
#include <set>

#include "tools/import/aiter_names.h"
#include "tools/import/formats.h"
#include "tools/support/csv_sheet.h"

namespace pyhip_aot::tools {
namespace {

constexpr std::array kTypeColumns = {"dtype",    "precision",   "data_type", "datatype",
                                     "in_dtype", "input_dtype", "a_type"};
constexpr std::array kOutputTypeColumns = {"outdtype", "output_dtype", "d_type"};
constexpr std::array kBatchColumns = {"b", "batch", "batch_size", "batch_count", "batches"};
// With those above, all that say something of a stock op's problem.
constexpr std::array kProblemColumns = {
    "m",        "n",        "k",          "op",        "target",         "gfx",          "cus",
    "cu_num",   "calls",    "bias",       "scaleab",   "bpreshuffle",    "q_dtype_w",    "scaling",
    "a_format", "a_layout", "b_layout",   "out_dtype", "a_scale_layout", "scale_layout", "lda",
    "ldb",      "ldc",      "activation", "token",     "batch_invariant"};

bool describes_the_problem(const std::string& column) {
  return contains(kProblemColumns, column) || contains(kTypeColumns, column) ||
         contains(kOutputTypeColumns, column) || contains(kBatchColumns, column);
}

class SheetReader {
 public:
  SheetReader(const CsvSheet& sheet, const Source& source)
      : sheet_(sheet),
        source_(source),
        file_name_(lower(source.file.path.filename().string())),
        type_column_(only_one_of(kTypeColumns)),
        output_type_column_(only_one_of(kOutputTypeColumns)),
        batch_column_(only_one_of(kBatchColumns)) {
    sheet.refuse_repeated_columns();
    if (!source.hints.op.empty() && source.hints.op != file_name_.op()) file_name_ = {};
    if (!sheet.has("kernelname")) return;
    sheet.for_each([&](const CsvRecord& record) {
      if (record.kind != CsvRecord::Kind::kRow) return;
      const AiterName kernel(word(record, "kernelname"));
      if (kernel.family) families_.insert(*kernel.family);
      if (kernel.is_shuffled) layouts_.insert(*kernel.is_shuffled);
    });
  }

  bool is_moe() const { return sheet_.has("model_dim"); }
  bool is_aiter() const {
    return is_moe() || sheet_.has("cu_num") || sheet_.has("kernelname") || sheet_.has("outdtype");
  }

  Wanted read(const CsvRecord& record) const {
    if (!record.fault.empty()) refuse("{}", record.fault);
    Wanted wanted = is_moe() ? read_moe(record) : read_gemm(record);
    wanted.where = source_.where(record.line);
    wanted.target = word(record, sheet_.has("gfx") ? "gfx" : "target");
    wanted.cus = sheet_.integer(record, sheet_.has("cu_num") ? "cu_num" : "cus").value_or(0);
    wanted.calls = sheet_.integer(record, "calls").value_or(0);
    return wanted;
  }

  // Of a plain list. AITER's other columns hold its own results.
  std::vector<std::string> other_columns() const {
    std::vector<std::string> columns;
    for (const std::string& column : sheet_.header()) {
      if (!is_aiter() && !column.empty() && !describes_the_problem(column))
        columns.push_back(column);
    }
    return columns;
  }

 private:
  std::string only_one_of(std::span<const char* const> names) const {
    std::string found;
    for (const char* name : names) {
      if (!sheet_.has(name)) continue;
      if (!found.empty()) refuse("the columns {} and {} mean the same; keep one", found, name);
      found = name;
    }
    return found.empty() ? names[0] : found;
  }

  // For a row that does not state its types. Its own kernel speaks first. Where the tuner found
  // none, or its name leaves a doubt, the other rows do if they agree, and then the file's name.
  void name_op(Wanted& wanted, const CsvRecord& record) const {
    AiterName name(word(record, "kernelname"));
    if (!word(record, "bpreshuffle").empty()) name.is_shuffled = truth(record, "bpreshuffle");
    AiterName others;
    if (families_.size() == 1) others.family = *families_.begin();
    if (layouts_.size() == 1) others.is_shuffled = *layouts_.begin();
    name.fall_back_on(others);
    name.fall_back_on(file_name_);
    if (!name.family && families_.empty()) return;
    name.apply_to(wanted);
    if (!name.family || (!name.is_shuffled && layouts_.size() > 1)) {
      wanted.op = "gemm_fp8";
      wanted.obstacle =
          "the file mixes scalings or shuffles, and the row's kernel does not say which";
    }
  }

  // A column that is not read must not leave a row with the wrong type or layout.
  void refuse_overlooked(const CsvRecord& record, const std::string& input,
                         const std::string& output) const {
    for (const std::string& column : other_columns()) {
      const std::string value = word(record, column);
      if (contains(std::array{"transa", "transb", "trans_a", "trans_b"}, column) &&
          !value.empty()) {
        refuse(
            "{} depends on whether the library is column-major; give a_layout (mk or km) and "
            "b_layout (nk or kn) instead",
            column);
      }
      const std::string type = our_dtype(value);
      if (contains(std::array{"bf16", "fp16", "fp8", "fp4", "int8", "int4"}, type) &&
          type != input && type != output && column != "note" && source_.hints.fields.empty() &&
          (source_.hints.op.empty() || source_.hints.op == "gemm")) {
        refuse("the column {} gives the type {}, but is not read; name it dtype, or remove it",
               column, value);
      }
    }
  }

  std::string word(const CsvRecord& record, std::string_view column) const {
    return lower(sheet_.value(record, column));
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
    const int64_t batch = sheet_.integer(record, batch_column_).value_or(1);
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
    const std::string input = our_dtype(sheet_.value(record, type_column_));
    const std::string output = our_dtype(sheet_.value(record, output_type_column_));
    refuse_overlooked(record, input.empty() ? "bf16" : input, output);
    if (!input.empty()) {
      const bool is_quantised = input == "fp8" || input == "fp4";
      set_gemm_types(wanted, input, !output.empty() ? output : (is_quantised ? "bf16" : input));
      if (wanted.op == "gemm" && truth(record, "scaleab"))
        wanted.obstacle = "it scales its 16-bit inputs";
    }
    const std::string weights = our_dtype(sheet_.value(record, "q_dtype_w"));
    if (!weights.empty() && weights != "fp8" && weights != "fp4" && weights != "int8")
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
    if (wanted.op.empty()) name_op(wanted, record);
    if (weights == "int8") {
      wanted.op = "gemm_int8";
      wanted.fields.try_emplace("scaling", "row");
    }
    if (input.empty() && output == "f32") wanted.fields["out_dtype"] = output;
    return wanted;
  }

  void set_moe_quantisation(Wanted& wanted, const CsvRecord& record) const {
    static const Fields kQuantisations = {{"per_tensor", "fp8_tensor"},
                                          {"per_token", "fp8_row"},
                                          {"per_1x128", "fp8_block"},
                                          {"per_128x128", "fp8_block"},
                                          {"per_1x32", "mxfp4"}};
    const std::string scales = enumerator(record, "q_type");
    if (scales.empty() || scales == "no") return;
    std::string& quant = wanted.fields["quant"];
    quant = kQuantisations.contains(scales) ? kQuantisations.at(scales) : scales;
    const std::string weights = our_dtype(word(record, "q_dtype_w"));
    const std::string activations = our_dtype(word(record, "q_dtype_a"));
    if (weights == "int8" && activations == weights && scales == "per_token") {
      quant = "int8";
    } else if (weights != "fp8" && weights != "fp4") {
      wanted.obstacle = sprint("no op takes weights in {} with {} activations and scales {}",
                               weights, activations, scales);
    } else if (weights == "fp8" && quant == "mxfp4") {
      wanted.obstacle = "no op takes MXFP8: FP8 weights with a scale for each 32";
    } else if (weights == "fp4" && quant != "mxfp4") {
      wanted.obstacle = "no op takes FP4 weights with scales " + scales;
    } else if (weights == "fp4" && activations == "bf16") {
      quant = "mxfp4_weights";
    } else if (!activations.empty() && activations != weights) {
      wanted.obstacle = sprint("no op takes {} activations with {} weights", activations, weights);
    }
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
    set_moe_quantisation(wanted, record);
    if (const std::string type = our_dtype(word(record, "dtype")); !type.empty() && type != "bf16")
      wanted.fields["dtype"] = type;
    if (truth(record, "doweight_stage1"))
      wanted.obstacle = "no op applies routing weights in the first stage";
    return wanted;
  }

  const CsvSheet& sheet_;
  const Source& source_;
  AiterName file_name_;
  std::string type_column_;
  std::string output_type_column_;
  std::string batch_column_;
  // What the names of the rows' kernels say.
  std::set<AiterName::Family> families_;
  std::set<bool> layouts_;
};

}  // namespace

bool read_shape_sheet(Source& source) {
  const auto is_label = [](const std::string& column) { return !describes_the_problem(column); };
  std::optional<CsvSheet> sheet = CsvSheet::find(source.text, {{"m", "n", "k"}, is_label});
  if (!sheet) sheet = CsvSheet::find(source.text, {{"model_dim", "inter_dim"}, is_label});
  if (!sheet) return false;
  std::optional<SheetReader> reader;
  source.faults.attempt(source.where(sheet->header_line()),
                        [&] { reader.emplace(*sheet, source); });
  if (!reader) return true;

  ShapeFile& file = source.file;
  file.format = reader->is_aiter() ? "AITER CSV" : "list of M,N,K";
  sheet->for_each([&](const CsvRecord& record) {
    if (record.kind == CsvRecord::Kind::kRemark && !record.cells.empty()) ++file.other_lines;
    if (record.kind != CsvRecord::Kind::kRow) return;
    source.faults.attempt(source.where(record.line),
                          [&] { file.wanted.push_back(reader->read(record)); });
  });
  for (Wanted& wanted : file.wanted) {
    if (wanted.op.empty()) wanted.op = source.op_or_ask();
  }
  if (const std::vector<std::string> others = reader->other_columns(); !others.empty()) {
    file.notes.push_back(sprint("{}: these columns are ignored, unless the op has such a field: {}",
                                source.name, join(others)));
  }
  return true;
}

}  // namespace pyhip_aot::tools
