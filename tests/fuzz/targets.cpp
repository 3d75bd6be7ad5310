#include "tests/fuzz/targets.h"

#include <unistd.h>

#include <cstring>

#include "runtime/describe.h"
#include "runtime/device.h"
#include "tools/check/npy.h"
#include "tools/import/demand.h"
#include "tools/package/bundle.h"
#include "tools/package/code_object.h"
#include "tools/package/frame_writer.h"
#include "tools/package/section_contents.h"
#include "tools/plan/op_plan.h"
#include "tools/plan/program_writer.h"
#include "tools/table/rewrite.h"

namespace pyhip_aot::fuzz {
namespace {

using namespace tools;
using Seeds = std::vector<std::string>;

const fs::path kTests = fs::path(PYHIP_AOT_SOURCE) / "tests";
const fs::path kVersion1 = kTests / "compat/v1";

void expect(bool property, const char* what) {
  if (!property) throw std::logic_error(what);
}

// For the parsers that take a path.
fs::path as_file(const fs::path& name, std::string_view contents) {
  static const struct Folder {
    fs::path path = fs::temp_directory_path() / sprint("pyhip-aot-fuzz-{}", getpid());
    ~Folder() {
      std::error_code ignored;
      fs::remove_all(path, ignored);
    }
  } folder;
  fs::remove(folder.path / name);  // replacing a file would wait for the disk
  write_file(folder.path / name, contents);
  return folder.path / name;
}

runtime::Section sound_section(const char* target) {
  static const auto package = runtime::Package::open(kVersion1 / "scale.pkg");
  return {package, package->entry(target, "scale")};
}

const CompiledOp& compiled(const std::string& op) {
  static Catalog catalog({kVersion1 / "templates"});
  static std::map<std::string, CompiledOp> ops;
  return ops.try_emplace(op, catalog, op, catalog.target("gfx942")).first->second;
}

// ---- Packages

// Reads all that a real driver would, and touches no tensor.
class ReadingDriver final : public runtime::Driver {
 public:
  explicit ReadingDriver(std::string_view target) : info_{.target_id = std::string(target)} {}

  const runtime::DeviceInfo& info() const override { return info_; }
  bool checks_memory() const override { return true; }
  runtime::LoadedKernel load(const runtime::KernelImage& image, void* /*stream*/) override {
    runtime::checksum(image.code, std::strlen(image.symbol) + std::strlen(image.compiler));
    return {this, this};
  }
  void unload(const runtime::LoadedKernel& /*kernel*/,
              const runtime::Context& /*context*/) noexcept override {}
  void launch(const runtime::KernelLaunch& launch, void* /*stream*/) override {
    runtime::checksum(launch.arguments);
    for (const uint16_t offset : launch.parameter_offsets)
      expect(offset < launch.arguments.size(), "a parameter lies outside the arguments");
  }
  void fill(void* /*address*/, uint8_t /*value*/, uint64_t /*bytes*/, void* /*stream*/) override {}
  void encode_tensor_map(const runtime::TensorMapRequest& /*request*/, std::byte* map) override {
    std::memset(map, 1, runtime::kTensorMapBytes);
  }
  void move_tensor_map(void* /*base*/, std::byte* map) override { encode_tensor_map({}, map); }

 private:
  runtime::DeviceInfo info_;
};

void describe_and_launch(runtime::Op& op, int64_t size) {
  const runtime::ProblemType& type = op.type();
  runtime::Problem problem = runtime::unset_problem();
  for (uint32_t i = 0; i < type.dim_count(); ++i) problem.values[i] = i == 0 ? 4 : size;
  std::vector<pyhip_aot_layout> layouts(type.signature().tensors()->size());
  runtime::describe_layouts(type, problem, layouts);
  for (const format::Tensor* tensor : *type.signature().tensors())
    runtime::describe_tensor(type, *tensor);

  alignas(256) static std::byte memory;
  const std::vector<const void*> tensors(PYHIP_AOT_MAX_TENSORS, &memory);
  pyhip_aot_selection selection;
  op.select(problem, selection);
  runtime::Op::launch(selection, {tensors, &memory, UINT64_MAX}, nullptr);
  op.preload(problem, {});
}

void use_package(std::string_view bytes) {
  const auto package = runtime::Package::open_memory(bytes_of(bytes));
  for (const format::SectionEntry* entry : package->entries()) {
    const runtime::Section section(package, *entry);
    runtime::Device device(package, std::make_unique<ReadingDriver>(section.target()),
                           PYHIP_AOT_DEVICE_OPTIONS_INIT);
    for (const int64_t size : {2048, 512, 3, 0})
      Faults().attempt("", [&] { describe_and_launch(device.op(section.op()), size); });
    const SectionContents contents(section);  // as merge, subset and diff read it
    for (const auto& [key, row] : contents.rows) spell_row(section, key);
    write_section(contents);
  }
}

// With the header mended, so that a change reaches the directory.
void parse_package(std::string_view input) {
  std::string bytes(input);
  runtime::Header header = {};
  if (bytes.size() >= sizeof header) {
    std::memcpy(&header, bytes.data(), sizeof header);
    header.file_bytes = bytes.size();
    header.checksum = runtime::header_checksum(
        header, bytes_of(input.substr(sizeof header, header.directory_bytes)));
    std::memcpy(bytes.data(), &header, sizeof header);
  }
  use_package(bytes);
}

// A plain index, packed with sound checksums.
void parse_index(std::string_view input) {
  const runtime::Section sound = sound_section("gfx942");
  SectionBytes section = {"gfx942", "scale", {}, ""};
  section.index = append_frame(compress(input, 1), input.size(), section.bytes);
  section.bytes += text_of(sound.read_frames().bytes());
  use_package(make_package({section}));
}

Seeds index_seeds() {
  format::IndexT index;
  sound_section("gfx942").index().UnPackTo(&index);
  Seeds seeds = {serialize(index)};
  // With the parts of the format that this op does not use.
  format::TensorMapArgumentT map = {};
  map.pointer = std::make_unique<format::Pointer>(format::Base::Tensor, 0, 0);
  map.shape = map.box = {0, 1};
  map.stride_bytes = {1};
  for (const auto& variant : index.variants) {
    variant->steps.back()->dispatch->tensor_maps.push_back(
        std::make_unique<format::TensorMapArgumentT>(map));
  }
  index.kernels[0]->symbol = "other";
  index.kernels[0]->parameter_offsets = {0, 8};
  seeds.push_back(serialize(index));
  return seeds;
}

// ---- Code objects

std::string first_image(const char* target) {
  return std::string(text_of(sound_section(target).unpack_image(0)));
}

void parse_elf(std::string_view input) {
  extension_for(input);
  for (const std::string& symbol : kernel_symbols(input)) inspect_kernel(input, symbol);
  inspect_kernel(input, "scale_rows_l128");
}

void parse_bundle(std::string_view input) {
  code_for(input, "gfx942");
  inspect_kernel(input, "scale_rows_l128");
}

Seeds bundle_seeds() {
  const std::string plain = first_image("gfx942");
  const std::string packed = compress(plain, 1);
  const std::array<uint32_t, 5> header = {0x10002, static_cast<uint32_t>(24 + packed.size()),
                                          static_cast<uint32_t>(plain.size())};
  return {plain, "CCOB" + std::string(text_of(std::as_bytes(std::span(header)))) + packed};
}

// ---- Text

// The runtime must get from an expression what the planner does.
void parse_expression(std::string_view input) {
  constexpr std::array<int64_t, 3> kInputs = {7, -(int64_t{1} << 62), 304};
  Graph graph;
  Scope scope(graph, compiled("scale").target());
  scope.define("x", graph.input(0, Graph::Varies::kWithProblem));
  scope.define("y", graph.input(1, Graph::Varies::kWithProblem));
  const Node node = scope.compile(Expression{std::string(input), "fuzz"});
  Values values;
  graph.evaluate(kInputs, {}, values);

  std::vector<Node> constant_nodes;
  const auto written = ProgramWriter::write(graph, 3, constant_nodes, [&](ProgramWriter& write) {
    auto signature = std::make_unique<format::SignatureT>();
    signature->flops = write(node);
    return signature;
  });
  for (const Node constant : constant_nodes) written->constants.push_back(values[constant]);
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(format::Signature::Pack(builder, written.get()));
  const auto& signature = *flatbuffers::GetRoot<format::Signature>(builder.GetBufferPointer());
  runtime::Evaluation evaluation({*signature.program(), *signature.constants()},
                                 std::span(kInputs).first(2), kInputs[2]);
  expect(evaluation.reach(signature.flops()) == values[node], "the runtime disagrees");
}

void parse_manifest(std::string_view input) {
  as_file("templates/scale/variants.toml", read_file(kVersion1 / "templates/scale/variants.toml"));
  Catalog catalog({as_file("templates/scale/op.toml", input).parent_path().parent_path()});
  const CompiledOp op(catalog, "scale", catalog.target("gfx942"));
  OpPlan(op).draft_index();
}

// A rewrite must keep every row as it was, and have the new one too.
void parse_table(std::string_view input) {
  const CompiledOp& op = compiled("scale");
  const auto rows_of = [](const Table& table) {
    std::vector<Row> rows;
    table.for_each_row([&](const Row& row) { rows.push_back(row); });
    return rows;
  };
  const auto contents_of = [](const std::vector<Row>& rows) {
    std::map<Row::Place,
             std::tuple<std::string, ParameterTexts, std::optional<double>, std::string>>
        contents;
    for (const Row& r : rows) contents[r.place()] = {r.variant, r.parameters, r.us, r.note};
    return contents;
  };
  const Table table("table.csv", input, op);
  std::vector<Row> rows = rows_of(table);
  Faults faults;
  plan_rows(op, rows, faults).draft_index();
  faults.throw_if_any();

  std::vector<Row> changed(rows.begin(), rows.begin() + (std::ssize(rows) / 2));
  const Row added = {
      .key = op.key_of(op.type().parse("rows=77 cols=7")), .cus = 7, .note = "=a, b"};
  if (!contents_of(rows).contains(added.place())) changed.push_back(rows.emplace_back(added));
  std::vector<Row> again;
  faults.attempt("", [&] {
    again = rows_of(Table("table.csv", with_rows(table, changed, /*is_shared=*/false), op));
  });
  expect(contents_of(again) == contents_of(rows), "a table changed when written");
}

// The first line is the file's name, from which some formats take part of their meaning.
void parse_import(std::string_view input) {
  const std::string_view name = input.substr(0, std::min<size_t>(input.find('\n'), 99));
  const bool is_usable =
      !name.starts_with('.') && name.find_first_of({"/\0", 2}) == name.npos && name.size() > 3;
  if (!is_usable) refuse("the name cannot be a file's");
  const fs::path file = as_file(fs::path("import") / name, input.substr(name.size()));
  const std::shared_ptr<void> remover(nullptr, [&](void*) { fs::remove(file); });
  const Hints hints = {.op = "gemm", .fields = {}, .tp = 2, .tokens = {16}};
  const auto find_op = [](const std::string& /*target*/, const std::string& op) {
    return op == "gemm" ? &compiled(op).type() : nullptr;
  };
  Report report;
  DemandList({read_shape_file(file, hints)}, hints, {{"gfx942"}, {}, {"gfx942"}}, find_op)
      .add_to(report);
  report.render(Format::kJson);
}

Seeds import_seeds() {
  std::map<fs::path, std::string> sorted;
  for (const fs::directory_entry& file : fs::directory_iterator(kTests / "fuzz/imports"))
    sorted[file.path()] = read_file(file);
  Seeds seeds;
  for (const auto& [file, text] : sorted) seeds.push_back(text);
  return seeds;
}

void parse_problem(std::string_view input) {
  const runtime::ProblemType& type = compiled("scale").type();
  const runtime::Problem problem = type.parse(input);
  runtime::ResolvedProblem(type, problem.values).require_legal();
  const std::string text = type.to_text(problem.values, type.field_count());
  expect(type.to_text(type.parse(text).values, type.field_count()) == text, "a problem changed");
}

void parse_array(std::string_view input) {
  const NpyArray array = parse_npy(input);
  numpy_name(array.type);
  const NpyArray again = parse_npy(to_npy(array));
  expect(again.shape == array.shape && again.data == array.data, "an array changed when written");
}

Seeds array_seeds() {
  const std::string plain = to_npy({"u2", {2, 3}, "aabbccddeeff"});
  std::string turned = plain;
  turned.replace(turned.find("False"), 5, "True ").replace(turned.find('<'), 1, ">");
  return {plain, turned};
}

constexpr std::array<Target, 10> kTargets = {{
    {"package", parse_package, [] { return Seeds{read_file(kVersion1 / "scale.pkg")}; }},
    {"index", parse_index, index_seeds},
    {"bundle", parse_bundle, bundle_seeds},
    {"elf", parse_elf,
     [] { return Seeds{code_for(first_image("gfx942"), "gfx942"), first_image("sm_90a")}; }},
    {"expression", parse_expression,
     [] {
       return Seeds{"x % 8 == 0 && x > 1 && !(y <= 3) || x != 2 ? cdiv(x, 2) : -y / wave_size",
                    "round_up(min(x, y), max(x - 1, 4)) * bytes('bf16') + 9223372036854775807"};
     }},
    {"manifest", parse_manifest,
     [] {
       return Seeds{read_file(kVersion1 / "templates/scale/op.toml"),
                    read_file(kTests / "fixtures/templates/scale/op.toml")};
     }},
    {"table", parse_table,
     [] {
       return Seeds{read_file(kVersion1 / "tuning_db/scale/gfx942.csv"),
                    "\xEF\xBB\xBFShapes\r\nRows;Cols;Note\r\n\"1.024,0\";1 000;'=A1\r\n# end\r\n",
                    "x,1,2\nnote,rows,cols,,\n\"a\nb\",2,3\n# \"c\n#4,4,5,\n\",5,6\n\",6,7\n",
                    "# rows cols\n1 2\n3\t4\n"};
     }},
    {"import", parse_import, import_seeds},
    {"problem", parse_problem,
     [] { return Seeds{"rows=3 cols=67,ldx=70 sign=minus alignment=4 factor=-1e-3"}; }},
    {"npy", parse_array, array_seeds},
}};

}  // namespace

std::span<const Target> targets() { return kTargets; }

bool accepts(const Target& target, std::string_view input) {
  try {
    target.parse(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace pyhip_aot::fuzz
