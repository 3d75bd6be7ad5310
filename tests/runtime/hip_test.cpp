#include <thread>

#include "pyhip_aot/ops/scale.hpp"
#include "runtime/drivers/driver.h"
#include "runtime/symbols.h"
#include "tests/runtime/support.h"

namespace {
thread_local int64_t allocations = 0;
}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace pyhip_aot::testing {
namespace {

int current_hip_device() {
  int device = -1;
  function_in<int(int*)>(hip_library(), "hipGetDevice")(&device);
  return device;
}

TEST_CASE("HIP gets an uncompressed bundle, the plan's grid and exactly the argument bytes") {
  const stand_in::State& hip = fresh_hip();
  const Op op = Device(Package(kScalePackage)).op("scale");
  ScaleData data(100 * 520);
  int stream = 0;
  op.select("rows=100 cols=512 ldx=516 ldy=520 sign=minus factor=0.25")
      .launch({data.x.data(), data.y.data()}, {}, &stream);

  REQUIRE(hip.launches.size() == 1);
  const stand_in::Launch& launch = hip.launches[0];
  CHECK(launch.symbol == "scale_apply_l128_sound");
  CHECK(launch.grid == std::array{100U, 1U, 1U});
  CHECK(launch.block == std::array{128U, 1U, 1U});
  CHECK(launch.stream == &stream);
  std::string expected;
  const auto append = [&](auto... values) {
    (expected.append(reinterpret_cast<const char*>(&values), sizeof(values)), ...);
  };
  append(reinterpret_cast<uint64_t>(data.x.data()), reinterpret_cast<uint64_t>(data.y.data()), 100,
         /*padding*/ 0, int64_t{516}, int64_t{520}, 512, 0.25F,
         static_cast<int32_t>(runtime::symbol("minus")), 100);
  CHECK(launch.arguments == expected);
  CHECK(hip.modules.front().image_start.starts_with("__CLANG_OFFLOAD_BUNDLE__"));
  CHECK(hip.modules.front().was_loaded_relaxed);
}

TEST_CASE("the HIP already in the process wins over the one on the library path") {
  fresh_hip();
  void* other = dlopen("libamdhip64.so.5", RTLD_NOW | RTLD_LOCAL);  // CTest puts it on the path
  REQUIRE(other != nullptr);
  dlclose(other);
  CHECK(runtime::open_driver("hip:0")->info().driver == "HIP 6.3");
}

TEST_CASE("every launch clears its part of a dirty workspace, on the caller's stream") {
  const stand_in::State& hip = fresh_hip();
  const Device device{Package(kScalePackage)};
  const Selection selection = device.op("scale").select("rows=4 cols=2048");
  std::vector<std::byte> workspace(selection.workspace_bytes);
  ScaleData data(4 * 2048);
  for (int i = 0; i < 2; ++i)
    selection.launch({data.x.data(), data.y.data()}, {workspace.data(), workspace.size()}, &data);
  REQUIRE(hip.launches.size() == 4);
  CHECK((hip.launches[2].symbol == "fill" && hip.launches[2].stream == &data));
  CHECK(hip.fills[1].address == &workspace[256]);
  CHECK(hip.fills[1].bytes == workspace.size() - 256);
  CHECK(hip.fills[1].value == 7);
  CHECK(hip.modules.size() == 1);
}

TEST_CASE("a remembered launch is never issued for other pointers or scalars") {
  fresh_hip();
  const Op op = Device(Package(kScalePackage)).op("scale");
  std::vector<ScaleData> sets(5000, ScaleData(6));  // more than are remembered
  for (const int factor : {2, 3, 2}) {
    const Selection selection = op.select("rows=2 cols=3 factor=" + std::to_string(factor));
    for (ScaleData& data : sets) selection.launch({data.x.data(), data.y.data()});
    CHECK(std::ranges::all_of(
        sets, [&](auto& data) { return data.is_scaled_by(static_cast<float>(factor)); }));
  }
}

TEST_CASE("a broken promise is refused before anything is launched") {
  const stand_in::State& hip = fresh_hip();
  const Op op = Device(Package(kScalePackage)).op("scale");
  const Selection selection = op.select("rows=4 cols=2048");
  std::vector<std::byte> scratch(selection.workspace_bytes + 4);
  ScaleData data((4 * 2048) + 1);
  float* x = data.x.data();
  float* y = data.y.data();
  const Workspace whole = {scratch.data(), scratch.size()};
  require_failure(PYHIP_AOT_MISALIGNED, {"tensor y is aligned to 4 bytes", "alignment=4"},
                  [&] { selection.launch({x, y + 1}, whole); });
  require_failure(PYHIP_AOT_MISALIGNED, {"4-byte elements"},
                  [&] { op.select("rows=1 cols=1 alignment=1").launch({x, &scratch[1]}); });
  require_failure(PYHIP_AOT_SHORT_WORKSPACE, {"needs 131328 bytes", "given 100"},
                  [&] { selection.launch({x, y}, {scratch.data(), 100}); });
  require_failure(PYHIP_AOT_SHORT_WORKSPACE, {"given 0"},
                  [&] { selection.launch({x, y}, {nullptr, scratch.size()}); });
  require_failure(PYHIP_AOT_MISALIGNED, {"workspace"},
                  [&] { selection.launch({x, y}, {&scratch[4], scratch.size() - 4}); });
  require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"tensor y is null"},
                  [&] { selection.launch({x}, whole); });
  require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"selection is empty"},
                  [&] { Selection().launch({x, y}); });
  op.select("rows=0 cols=2048").launch({nullptr, nullptr});
  CHECK(hip.launches.empty());
  op.select("rows=4 cols=2048 alignment=4").launch({x, y + 1}, whole);
  CHECK(y[1] == 2 * x[0]);
}

TEST_CASE("two devices of different targets each get their own modules, and give them back") {
  const stand_in::State& hip = fresh_hip({"gfx942:sramecc+:xnack-", "gfx1100"});
  {
    const Package package(kScalePackage);
    const std::array ops = {Device(package, "hip:0").op("scale"),
                            Device(package, "hip:1").op("scale")};
    for (int turn = 0; turn < 4; ++turn) {
      ScaleData data(6);
      ops[turn % 2].select("rows=2 cols=3").launch({data.x.data(), data.y.data()});
      CHECK(data.is_scaled_by(2));
      CHECK(hip.launches.back().context == turn % 2);
      CHECK(current_hip_device() == 0);
    }
    REQUIRE(hip.modules.size() == 2);
    CHECK(std::string_view(hip.modules.back().image, 4096).find("--gfx1100") != std::string::npos);
  }
  for (const stand_in::Module& module : hip.modules) CHECK_FALSE(module.is_loaded);
  CHECK(current_hip_device() == 0);
}

TEST_CASE("a driver that refuses the code is named beside the compiler, and may be tried again") {
  stand_in::State& hip = fresh_hip();
  const Op op = Device(Package(kScalePackage)).op("scale");
  hip.refuses_images = true;
  require_failure(PYHIP_AOT_DRIVER_ERROR,
                  {"scale on gfx942", "HIP 6.3", "clang", "code object version 5"},
                  [&] { op.preload(op.problem("rows=1 cols=1")); });
  hip.refuses_images = false;
  op.preload(op.problem("rows=1 cols=1"));
  CHECK(hip.modules.size() == 1);
}

TEST_CASE("a failure that was reported is not left for the caller's next HIP call to find") {
  stand_in::State& hip = fresh_hip();
  auto* last_error = function_in<int()>(hip_library(), "hipGetLastError");
  const Op op = Device(Package(kScalePackage)).op("scale");
  hip.refuses_images = true;
  CHECK_THROWS(op.preload(op.problem("rows=1 cols=1")));
  CHECK(last_error() == 0);
  fresh_hip({});
  CHECK_THROWS(Device(Package(kScalePackage), "hip:0"));
  CHECK(last_error() == 0);
}

TEST_CASE("a failure to switch back to the caller's device is reported") {
  stand_in::State& hip = fresh_hip({"gfx942", "gfx942"});
  const Op op = Device(Package(kScalePackage), "hip:1").op("scale");
  ScaleData data(6);
  hip.refused_device = 0;
  require_failure(PYHIP_AOT_DRIVER_ERROR, {"cannot switch back to hip:0", "stays enqueued"},
                  [&] { op.select("rows=2 cols=3").launch({data.x.data(), data.y.data()}); });
  hip.refused_device = -1;
  function_in<int(int)>(hip_library(), "hipSetDevice")(0);
}

TEST_CASE("a selection that fails for any reason cannot be launched") {
  fresh_hip();
  const Op op = Device(Package(kScalePackage)).op("scale");
  const Problem problem = op.problem("rows=2 cols=3");
  const Problem illegal = op.problem("rows=2");
  ScaleData data(6);
  const auto check_emptied_by = [&](auto select, auto... arguments) {
    Selection selection = op.select(problem);
    CHECK(select(arguments..., &selection, nullptr) == PYHIP_AOT_INVALID_ARGUMENT);
    require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"selection is empty"},
                    [&] { selection.launch({data.x.data(), data.y.data()}); });
  };
  check_emptied_by(pyhip_aot_select, op.handle(), nullptr);
  check_emptied_by(pyhip_aot_select, nullptr, &problem);
  check_emptied_by(pyhip_aot_select, op.handle(), &illegal);
  check_emptied_by(pyhip_aot_select_config, op.handle(), &problem, nullptr);
}

TEST_CASE("after a preload over a range, no launch in it loads or allocates") {
  stand_in::State& hip = fresh_hip();
  const Op op = Device(Package(kScalePackage)).op("scale");
  Problem problem = op.problem("cols=512");
  op.preload(problem, {"rows", 1, 1000});
  const size_t loaded = hip.modules.size();
  CHECK(loaded >= 2);
  std::vector<std::byte> workspace(op.max_workspace(problem, {"rows", 1, 1000}));
  ScaleData data(1000 * 512);
  hip.is_recording = false;
  const int64_t allocations_before = allocations;
  for (int64_t rows = 1; rows <= 1000; rows += 3) {
    op.set(problem, "rows", rows);
    op.select(problem).launch({data.x.data(), data.y.data()}, {workspace.data(), workspace.size()});
  }
  const int64_t allocated = allocations - allocations_before;
  CHECK(allocated == 0);
  CHECK(hip.modules.size() == loaded);
  CHECK(data.is_scaled_by(2));
}

TEST_CASE("threads racing on first launches load each kernel once a device") {
  const stand_in::State& hip = fresh_hip({"gfx942", "gfx942"});
  const Package package(kScalePackage);
  const std::array devices = {Device(package, "hip:0"), Device(package, "hip:1")};
  std::atomic<int> right = 0;
  std::vector<std::thread> threads;
  threads.reserve(16);
  for (int i = 0; i < 16; ++i) {
    threads.emplace_back([&, i] {
      ScaleData data(100 * 512);
      devices[i % 2].op("scale").select("rows=100 cols=512").launch({data.x.data(), data.y.data()});
      right += data.is_scaled_by(2) ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(right == 16);
  CHECK(hip.modules.size() == 2);
}

TEST_CASE("a cap on the CUs reaches the launch") {
  const stand_in::State& hip = fresh_hip();
  ScaleData data(500);
  for (const int cap : {0, 112, 1, 1000}) {
    Device(Package(kScalePackage), "hip:0", {.max_cus = cap})
        .op("scale")
        .select("rows=500 cols=1")
        .launch({data.x.data(), data.y.data()});
  }
  std::vector<unsigned> grids;
  grids.reserve(hip.launches.size());
  for (const stand_in::Launch& launch : hip.launches) grids.push_back(launch.grid[0]);
  CHECK(grids == std::vector<unsigned>{304, 112, 1, 304});
}

TEST_CASE("a missing device says where to look") {
  fresh_hip({});
  require_failure(PYHIP_AOT_MISSING_DRIVER, {"hipErrorNoDevice", "rocminfo"},
                  [] { const Device device(Package(kScalePackage), "hip:0"); });
  require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"gpu0 is not a device"},
                  [] { const Device device(Package(kScalePackage), "gpu0"); });
}

TEST_CASE("a typed header launches the same op on the simulator") {
  const auto scale = Device(Package(kScalePackage), "sim:gfx942").op<ops::Scale>();
  ScaleData data(3 * 70);
  scale({.rows = 3, .cols = 70, .sign = ops::Scale::Sign::kMinus, .factor = 1.5F},
        {.x = data.x.data(), .y = data.y.data()});
  CHECK(data.is_scaled_by(-1.5F));
}

TEST_CASE("the C ABI takes nulls, and options from an older header") {
  pyhip_aot_error error;
  CHECK(pyhip_aot_open(nullptr, nullptr, nullptr) == PYHIP_AOT_INVALID_ARGUMENT);
  CHECK(pyhip_aot_select(nullptr, nullptr, nullptr, &error) == PYHIP_AOT_INVALID_ARGUMENT);
  CHECK_THAT(error.message, Catch::Contains("must not be null"));

  pyhip_aot_device_options options;
  std::memset(&options, 0xFF, sizeof(options));
  options.struct_size = offsetof(pyhip_aot_device_options, force_general);
  options.max_cus = 80;
  pyhip_aot_device* device = nullptr;
  REQUIRE(pyhip_aot_device_open(Package(kScalePackage).handle(), "target:gfx942", &options, &device,
                                &error) == PYHIP_AOT_OK);
  const Op op({device, pyhip_aot_device_close}, "scale");
  CHECK(op.select("rows=100 cols=512").config == std::string("scale.wide.l512"));
}

TEST_CASE("a newer header's options are taken while its new fields are unset") {
  struct {
    pyhip_aot_device_options known = PYHIP_AOT_DEVICE_OPTIONS_INIT;
    uint64_t newer = 0;
  } options;
  options.known.struct_size = sizeof(options);
  const auto open = [&] {
    pyhip_aot_device* device = nullptr;
    detail::call(pyhip_aot_device_open, Package(kScalePackage).handle(), "target:gfx942",
                 &options.known, &device);
    pyhip_aot_device_close(device);
  };
  CHECK_NOTHROW(open());
  options.newer = 1;
  require_failure(PYHIP_AOT_INVALID_ARGUMENT, {"upgrade the library"}, open);
}

TEST_CASE("reserved words are written as zeros") {
  const Op op = Device(Package(kScalePackage), "target:gfx942").op("scale");
  const Problem problem = op.problem("rows=1 cols=1");
  struct {
    pyhip_aot_field_info field;
    pyhip_aot_tensor_info tensor;
    pyhip_aot_layout layout;
    pyhip_aot_selection selection;
  } out = {};
  std::memset(&out, 0xFF, sizeof(out));
  pyhip_aot_describe_field(op.handle(), 0, &out.field);
  pyhip_aot_describe_tensor(op.handle(), 0, &out.tensor);
  pyhip_aot_tensor_layouts(op.handle(), &problem, &out.layout, 1, nullptr);
  pyhip_aot_select(op.handle(), &problem, &out.selection, nullptr);
  using Words = std::span<const uint64_t>;
  for (const Words words : {Words(out.field.reserved), Words(out.tensor.reserved),
                            Words(out.layout.reserved), Words(out.selection.reserved)}) {
    CHECK(std::ranges::max(words) == 0);
  }
}

}  // namespace
}  // namespace pyhip_aot::testing
