#include "tests/runtime/support.h"
#include "tools/package/section_contents.h"

namespace pyhip_aot::testing {
namespace {

struct TunedRow {
  int64_t rows;
  int64_t cols;
  const char* config;
};

// The scale op with these rows in place of its own.
std::string package_with(std::initializer_list<TunedRow> rows, const char* target = "gfx942") {
  const auto package = runtime::Package::open(kScalePackage);
  const runtime::Section section(package, package->entry(target, "scale"));
  tools::SectionContents contents(section);
  contents.rows.clear();
  for (const TunedRow& row : rows)
    contents.rows[{0, {row.rows, row.cols, 304}}] = {row.config, format::Source::Measured};
  return tools::make_package({tools::write_section(contents)});
}

Package over_stock(const std::string& upper) {
  return Package::layered({Package(kScalePackage), Package(upper.data(), upper.size())});
}

std::string chosen(const Op& op, const std::string& problem) {
  const Selection selection = op.select(problem);
  return std::string(selection.config) +
         std::array{" exact", " nearest", " general"}.at(selection.match);
}

TEST_CASE("near rows of every layer compete, and the upper one wins on a shared key") {
  const std::string upper =
      package_with({{100, 512, "scale.any.l128"}, {5, 2048, "scale.wide.l512"}});
  const Op op = Device(over_stock(upper), "target:gfx942").op("scale");
  for (int cached = 0; cached < 2; ++cached) {
    CHECK(chosen(op, "rows=100 cols=512") == "scale.any.l128 exact");
    CHECK(chosen(op, "rows=101 cols=512") == "scale.any.l128 nearest");
    CHECK(chosen(op, "rows=4 cols=2048") == "scale.staged.l64 exact");
    CHECK(chosen(op, "rows=3 cols=2049") == "scale.staged.l64 nearest");  // wide does not fit
    CHECK(chosen(op, "rows=6 cols=2048") == "scale.wide.l512 nearest");
    CHECK(chosen(op, "rows=1048576 cols=9") == "scale.any.l64 general");
  }
  CHECK(op.selection_count(PYHIP_AOT_MATCH_EXACT) == 4);
  CHECK(op.select_config(op.problem("rows=1 cols=1"), "scale.staged.l64").workspace_bytes > 0);
  CHECK(op.max_workspace(op.problem("cols=2048"), {"rows", 4, 9}) ==
        op.select("rows=4 cols=2048").workspace_bytes);
  require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"rows=-1"}, [&] { op.select("rows=-1 cols=512"); });
}

TEST_CASE("controls and miss reports cover every layer") {
  const std::string upper = package_with({{100, 512, "scale.any.l128"}});
  const auto open = [&](const DeviceOptions& options) {
    return Device(over_stock(upper), "target:gfx942", options).op("scale");
  };
  CHECK(chosen(open({.banned = {"scale.any.l128"}}), "rows=100 cols=512") ==
        "scale.wide.l256 exact");
  CHECK(chosen(open({.banned = {"scale.staged.l64"}}), "rows=4 cols=2048") ==
        "scale.any.l64 general");
  CHECK(chosen(open({.force_general = true}), "rows=4 cols=2048") == "scale.any.l64 general");

  int misses = 0;
  const Op op = open({.on_miss = [](void* count, const char*, const char*,
                                    pyhip_aot_match) { ++*static_cast<int*>(count); },
                      .user_data = &misses});
  op.select("rows=4 cols=2048");
  CHECK(misses == 0);
  op.select("rows=3 cols=2048");
  CHECK(misses == 1);
}

TEST_CASE("each layer launches its own code") {
  const std::string upper = package_with({{3, 128, "scale.any.l128"}}, "sim-gfx942");
  const Op op = Device(over_stock(upper), "sim:gfx942").op("scale");
  for (const auto& [rows, cols] : {std::pair(3, 128), std::pair(4, 2048)}) {
    const Problem problem = op.problem(runtime::concat("rows=", rows, " cols=", cols));
    op.preload(problem);
    const Selection selection = op.select(problem);
    CHECK(selection.match == PYHIP_AOT_MATCH_EXACT);
    ScaleData data(static_cast<size_t>(rows) * cols);
    std::vector<char> workspace(selection.workspace_bytes);
    selection.launch({data.x.data(), data.y.data()}, {workspace.data(), workspace.size()});
    CHECK(data.is_scaled_by(2));
  }
}

TEST_CASE("a layer may lack the target or the op, but may not declare the op differently") {
  const std::string upper = package_with({});
  CHECK(Device(over_stock(upper), "target:gfx1100").op_names() ==
        std::vector<std::string>{"scale"});
  require_failure(PYHIP_AOT_MISSING_TARGET, {"gfx90a"},
                  [&] { Device(over_stock(upper), "target:gfx90a"); });
  require_failure(PYHIP_AOT_MISSING_OP, {"(it has scale)"},
                  [&] { Device(over_stock(upper), "target:gfx942").op("shear"); });
  require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"at least one"}, [] { Package::layered({}); });

  const std::string swapped = rewritten_package("gfx942", [](format::IndexT& index) {
    std::swap(index.signature->fields[0]->name, index.signature->fields[1]->name);
  });
  const Device device(over_stock(swapped), "target:gfx942");
  for (int attempt = 0; attempt < 2; ++attempt) {
    require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"cannot lie over", "Dim cols", "op.toml"},
                    [&] { device.op("scale"); });
  }
}

TEST_CASE("a lower layer never runs a problem that its own rules refuse") {
  const std::string strict = rewritten_package("gfx942", [](format::IndexT& index) {
    // Legal only with a factor whose bits are not 0.
    index.signature->is_legal = index.signature->fields.back()->resolved;
    index.signature->checks.pop_back();
  });
  const std::string upper = package_with({});
  const Package layers = Package::layered(
      {Package(strict.data(), strict.size()), Package(upper.data(), upper.size())});
  const Op op = Device(layers, "target:gfx942").op("scale");
  CHECK(op.select("rows=100 cols=512").match == PYHIP_AOT_MATCH_EXACT);
  CHECK(op.select("rows=100 cols=512 factor=0").match == PYHIP_AOT_MATCH_GENERAL);
}

TEST_CASE("an op describes its fields and tensors") {
  const Op op = Device(Package(kScalePackage), "target:gfx942").op("scale");
  std::string fields;
  for (const pyhip_aot_field_info& field : op.fields())
    fields += runtime::concat(field.name, ":", static_cast<int>(field.kind), "=",
                              field.default_text, " ");
  CHECK(fields == "rows:0= cols:0= sign:1=plus ldx:2=dense ldy:2=dense alignment:3=16 factor:4=2 ");

  const pyhip_aot_tensor_info y = op.tensors().at(1);
  CHECK(y.name == std::string("y"));
  CHECK(y.access == PYHIP_AOT_ACCESS_OUT);
  CHECK(y.conditional == 0);
  CHECK(y.stride_fields[0] == pyhip_aot_field_index(op.handle(), "ldy"));
  CHECK(y.stride_fields[1] == -1);

  const std::vector<pyhip_aot_layout> layouts = op.layouts(op.problem("cols=5 ldy=8"));
  CHECK(layouts.at(0).dtype == std::string("f32"));
  CHECK(layouts.at(0).shape[0] == PYHIP_AOT_UNSET);
  CHECK(layouts.at(0).strides[0] == 5);
  CHECK(layouts.at(1).strides[0] == 8);
}

}  // namespace
}  // namespace pyhip_aot::testing
