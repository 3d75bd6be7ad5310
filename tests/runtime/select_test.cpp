#include <random>
#include <thread>

#include "runtime/device.h"
#include "tests/runtime/support.h"
#include "tools/plan/op_plan.h"

namespace pyhip_aot::testing {
namespace {

Op scale_op(const DeviceOptions& options = {}) {
  return Device(Package(kScalePackage), "target:gfx942", options).op("scale");
}

// "config match"
std::string chosen(const Op& op, const std::string& problem) {
  const Selection selection = op.select(problem);
  return std::string(selection.config) +
         std::array{" exact", " nearest", " general"}.at(selection.match);
}

TEST_CASE("selection is the exact row, else a near one that fits, else a general entry") {
  const Op op = scale_op();
  CHECK(chosen(op, "rows=100 cols=512") == "scale.wide.l256 exact");
  CHECK(op.select("rows=100 cols=512").source == std::string("reported"));
  CHECK(chosen(op, "rows=100 cols=512 ldx=1000 factor=3") == "scale.wide.l256 exact");
  CHECK(chosen(op, "rows=101 cols=768") == "scale.wide.l256 nearest");
  CHECK(chosen(op, "rows=100 cols=513") == "scale.any.l64 general");
  CHECK(chosen(op, "rows=100 cols=512 alignment=4") == "scale.any.l64 general");
  CHECK(chosen(op, "rows=1048576 cols=2048") == "scale.any.l64 general");
  CHECK(chosen(op, "rows=1048576 cols=4096") == "scale.wide.l256 general");
}

// The scale op with these rows for cols=1280, of which lanes=256 fits and lanes=512 does not. Each
// row has a configuration of its own, named after it.
Op op_with_rows(const std::vector<std::pair<int64_t, int>>& rows_and_lanes) {
  const std::string bytes = rewritten_package("gfx942", [&](format::IndexT& index) {
    index.rows.clear();
    index.row_keys.clear();
    for (const auto& [rows, lanes] : rows_and_lanes) {
      const auto original = std::ranges::find(index.configs, "scale.wide.l" + std::to_string(lanes),
                                              &format::ConfigT::name);
      index.rows.emplace_back(index.configs.size(), format::Source::Model, 0);
      index.row_keys.insert(index.row_keys.end(), {rows, 1280, 304});
      index.configs.push_back(std::make_unique<format::ConfigT>(**original));
      index.configs.back()->name = "scale.z" + std::to_string(rows);
    }
    for (format::Group& group : index.groups)
      group = {0, static_cast<uint32_t>(index.rows.size()), group.first_general(),
               group.general_count()};
  });
  const std::string path = kBuild + "/tests/rows.pkg";
  tools::write_file(path, bytes);
  return Device(Package(path), "target:gfx942").op("scale");
}

TEST_CASE("a size just past a power of two is nearer to the rows above it") {
  const Op op =
      op_with_rows({{128, 256}, {240, 256}, {248, 256}, {252, 256}, {256, 256}, {512, 256}});
  CHECK(chosen(op, "rows=255 cols=1280") == "scale.z256 nearest");
  CHECK(chosen(op, "rows=257 cols=1280") == "scale.z512 nearest");
  CHECK(chosen(op, "rows=8000 cols=1280") == "scale.z512 nearest");
  CHECK(chosen(op, "rows=8200 cols=1280") == "scale.any.l64 general");
}

TEST_CASE("when the nearest rows do not fit, further ones are tried") {
  const Op op =
      op_with_rows({{101, 512}, {102, 512}, {103, 512}, {104, 512}, {200, 256}, {400, 256}});
  CHECK(chosen(op, "rows=100 cols=1536") == "scale.z101 nearest");
  CHECK(chosen(op, "rows=100 cols=1280") == "scale.z200 nearest");
  CHECK(chosen(op, "rows=101 cols=1280") == "scale.z200 nearest");
  CHECK(chosen(op, "rows=100 cols=1281") == "scale.any.l64 general");

  const auto& inner = *static_cast<runtime::Op*>(op.handle());
  runtime::Explanation explanation;
  const runtime::Choice choice = inner.selector().choose(
      runtime::ResolvedProblem(inner.type(), op.problem("rows=100 cols=1280").values),
      &explanation);
  CHECK(choice.row == 4);
  CHECK(explanation.size() == 6);
}

TEST_CASE("selection never crosses an option") {
  const Op op = scale_op();
  CHECK(chosen(op, "rows=100 cols=512 sign=minus") == "scale.any.l128 exact");
  CHECK(chosen(op, "rows=4 cols=2048 sign=minus") == "scale.any.l64 general");
}

TEST_CASE("rows for another CU count are usable, and rank lower") {
  CHECK(chosen(scale_op({.max_cus = 80}), "rows=100 cols=512") == "scale.wide.l512 exact");
  CHECK(chosen(scale_op({.max_cus = 64}), "rows=100 cols=512") == "scale.wide.l512 nearest");
  CHECK(chosen(scale_op({.max_cus = 228}), "rows=100 cols=512") == "scale.wide.l256 nearest");
}

TEST_CASE("the caller can ban, force the general variant and cap the workspace") {
  CHECK(chosen(scale_op({.banned = {"scale.wide.l256"}}), "rows=100 cols=512") ==
        "scale.wide.l512 nearest");
  CHECK(chosen(scale_op({.banned = {"scale_apply_l256_sound", "scale.wide.l512"}}),
               "rows=100 cols=512") == "scale.any.l64 general");
  CHECK(chosen(scale_op({.force_general = true}), "rows=100 cols=4096") == "scale.any.l64 general");
  CHECK(chosen(scale_op(), "rows=4 cols=2048") == "scale.staged.l64 exact");
  CHECK(chosen(scale_op({.max_workspace_bytes = 1000}), "rows=4 cols=2048") ==
        "scale.any.l64 general");
  require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"cannot ban scale_aply"},
                  [] { scale_op({.banned = {"scale_aply"}}); });
  require_failure(PYHIP_AOT_NO_KERNEL, {"rows=1 cols=1", "banned"},
                  [] { scale_op({.banned = {"scale.any.l64"}}).select("rows=1 cols=1"); });
}

TEST_CASE("an illegal problem is refused with its reason") {
  const auto [problem, reason] = GENERATE(table<const char*, const char*>({
      {"rows=1", "cols is not given"},
      {"rows=-1 cols=1", "rows=-1 is outside 0 to 2147483647"},
      {"rows=2 cols=8 ldy=7", "ldy=7 is less than the 8 elements"},
      {"rows=9 cols=8 ldx=4611686018427387904", "tensor x would pass 2^63 bytes"},
      {"rows=1 cols=1 alignment=12", "not a power of two"},
      {"rows=1 cols=1 sign=up", "not one of plus, minus"},
      {"rows=1 cols=1 depth=3", "no field depth"},
      {"rows=1 rows=2", "given twice"},
      {"rows=1e3 cols=1", "not a 64-bit whole number"},
  }));
  const std::string text = problem;
  require_failure(PYHIP_AOT_INVALID_ARGUMENT, {reason}, [&] { scale_op().select(text); });
}

TEST_CASE("the largest workspace bounds every problem in its range") {
  const Op op = scale_op();
  Problem problem = op.problem("cols=2048");
  const uint64_t most = op.max_workspace(problem, {"rows", 1, 8192});
  CHECK(most == 256 + (4 * 2048 * 64));  // at rows=1, not at the top of the range
  uint64_t largest_seen = 0;
  for (int64_t rows = 1; rows <= 8192; ++rows) {
    op.set(problem, "rows", rows);
    largest_seen = std::max(largest_seen, op.select(problem).workspace_bytes);
  }
  CHECK(largest_seen == most);
  require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"must hold from 1 to"},
                  [&] { op.max_workspace(problem, {"rows", 0, INT64_MAX}); });
}

TEST_CASE("a million selections of three untabled shapes give three reports") {
  std::vector<std::string> reports;
  const auto note = [](void* list, const char* op, const char* problem, pyhip_aot_match /*match*/) {
    static_cast<std::vector<std::string>*>(list)->push_back(std::string(op) + " " + problem);
  };
  const Op op = scale_op({.on_miss = note, .user_data = &reports});
  const std::array problems = {op.problem("rows=100 cols=512"), op.problem("rows=101 cols=512"),
                               op.problem("rows=7 cols=7"), op.problem("rows=7 cols=7 ldx=9"),
                               op.problem("rows=7 cols=7 sign=minus")};
  op.max_workspace(problems[0], {"rows", 1, 50});
  for (int i = 0; i < 1'000'000; ++i) op.select(problems[i % problems.size()]);
  CHECK(reports == std::vector<std::string>{"scale rows=101 cols=512 sign=plus",
                                            "scale rows=7 cols=7 sign=plus",
                                            "scale rows=7 cols=7 sign=minus"});
  CHECK(op.selection_count(PYHIP_AOT_MATCH_EXACT) == 200'000);
  CHECK(op.selection_count(PYHIP_AOT_MATCH_NEAREST) == 200'000);
  CHECK(op.selection_count(PYHIP_AOT_MATCH_GENERAL) == 600'000);
}

TEST_CASE("threads that fight over the cache all get what an uncached selection gives") {
  const Op op = scale_op();
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (int seed = 0; seed < 8; ++seed) {
    threads.emplace_back([&, seed] {
      std::minstd_rand random(seed + 1);
      Problem problem = op.problem("rows=4");
      const int cols_field = pyhip_aot_field_index(op.handle(), "cols");
      for (int i = 0; i < 100'000; ++i) {
        const uint64_t cols = problem.values[cols_field] =
            1024 + static_cast<int64_t>(random() % 8000);
        if (op.select(problem).workspace_bytes != 256 + (4 * cols * 16)) ++wrong;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);
}

TEST_CASE("the lasting cache tells keys of one hash apart, and refuses more once it is full") {
  runtime::LastingCache cache(1, 1);
  const auto hash_of = [](int64_t key) { return ~static_cast<uint64_t>(key % 3); };
  int64_t kept = 0;
  while (cache.insert(hash_of(kept), &kept, std::array{-kept})) ++kept;
  CHECK(kept == 1024);
  for (int64_t key = 0; key <= kept; ++key) {
    std::array<int64_t, 1> value = {1};
    REQUIRE(cache.find(hash_of(key), &key, value) == (key < kept));
    REQUIRE(value[0] == (key < kept ? -key : 1));
  }
}

TEST_CASE("the row tree finds the same nearest row as looking at them all") {
  tools::Catalog catalog(
      {PYHIP_AOT_SOURCE "/tests/fixtures/templates", PYHIP_AOT_SOURCE "/templates"});
  const tools::CompiledOp op(catalog, "scale", catalog.target("gfx942"));
  std::mt19937 random(7);
  const auto draw = [&] {
    return static_cast<int64_t>(std::exp2(static_cast<double>(random() % 1600) / 100));
  };
  tools::OpPlan plan(op);
  std::vector<std::array<int64_t, 3>> keys;
  for (int i = 0; i < 500; ++i) {
    keys.push_back({draw(), draw() * 1024, i % 2 == 0 ? 304 : 80});
    const tools::Row row = {{keys[i][0], keys[i][1], runtime::symbol("plus")},
                            keys[i][2],
                            "wide",
                            {{"lanes", std::to_string(64 << (i % 5))}}};
    plan.add(row);
  }
  const std::string bytes = plan.draft_index();
  const format::Index& index = *flatbuffers::GetRoot<format::Index>(bytes.data());
  const runtime::RowTree tree(index, 3);
  for (int i = 0; i < 2000; ++i) {
    const std::array<int64_t, 3> key =
        i < 500 ? keys[i] : std::array<int64_t, 3>{draw(), draw() * 1024, 228};
    int32_t nearest = INT32_MAX;
    for (const auto& row : keys) {
      int32_t distance =
          std::abs(runtime::coordinate(key[2], true) - runtime::coordinate(row[2], true));
      for (int axis = 0; axis < 2; ++axis)
        distance += std::abs(runtime::stepped_coordinate(key[axis]) -
                             runtime::stepped_coordinate(row[axis]));
      nearest = std::min(nearest, distance);
    }
    const runtime::Neighbours neighbours =
        tree.nearest(*index.groups()->Get(0), key,
                     i % 2 == 0 ? runtime::Neighbours::kFew : runtime::Neighbours::kMany);
    REQUIRE(neighbours.count > 0);
    REQUIRE(neighbours.rows[0].distance == nearest);
  }
}

}  // namespace
}  // namespace pyhip_aot::testing
