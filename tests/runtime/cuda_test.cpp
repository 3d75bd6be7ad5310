#include "runtime/drivers/driver.h"
#include "tests/runtime/support.h"

namespace pyhip_aot::testing {
namespace {

// The stand-in never looks inside the code, so these tests need no nvcc.
struct CudaFixture {
  void* library = stand_in_library("cuda/libcuda.so.1");
  stand_in::State& cuda = fresh_state(library, {"sm_90", "sm_90"});
  std::string bytes = rewritten_package(
      "sm_90a", [](format::IndexT& index) { index.provenance->compiler = "nvcc 13.0.88"; });
  Package package{bytes.data(), bytes.size()};
  ScaleData data{100 * 512};

  void launch(const Op& op, const std::string& problem, void* stream = nullptr) {
    op.select(problem).launch({data.x.data(), data.y.data()}, {}, stream);
  }

  // Runs `body` with `context` current, and requires that it still is afterwards.
  void in_context(intptr_t context, const std::function<void()>& body) const {
    function_in<int(intptr_t)>(library, "cuCtxPushCurrent_v2")(context);
    body();
    intptr_t popped = 0;
    function_in<int(intptr_t*)>(library, "cuCtxPopCurrent_v2")(&popped);
    CHECK(popped == context);
  }
};

TEST_CASE_METHOD(CudaFixture, "CUDA launches in the caller's context, loading once for each") {
  {
    const Op op = Device(package, "cuda:0").op("scale");
    for (const intptr_t context : {11, 12, 11})
      in_context(context, [&] { launch(op, "rows=2 cols=3"); });
    CHECK(cuda.primary_references == 0);
    // With no context, or one on another device, the device's primary one is used.
    for (const intptr_t context : {0, 21})
      in_context(context, [&] { launch(op, "rows=2 cols=3"); });
    std::vector<int> contexts;
    contexts.reserve(cuda.launches.size());
    for (const stand_in::Launch& record : cuda.launches) contexts.push_back(record.context);
    CHECK(contexts == std::vector{11, 12, 11, 10, 10});
    CHECK(cuda.modules.size() == 3);
  }
  for (const stand_in::Module& module : cuda.modules) CHECK_FALSE(module.is_loaded);
  CHECK(cuda.primary_references == 0);
}

TEST_CASE_METHOD(CudaFixture, "a device that is opened in a green context keeps to its SMs") {
  cuda.green_sms = 24;
  for (const intptr_t context : {11, 10})
    in_context(context, [&] { launch(Device(package, "cuda:0").op("scale"), "rows=500 cols=1"); });
  CHECK(cuda.launches.at(0).grid[0] == 24);
  CHECK(cuda.launches.at(1).grid[0] == stand_in::kCus);
  in_context(11, [] { CHECK(runtime::open_driver("cuda:0")->info().largest_cluster == 8); });
}

TEST_CASE_METHOD(CudaFixture, "dependent launch can be switched off") {
  bytes = rewritten_package("sm_90a", [](format::IndexT& index) {
    for (const auto& variant : index.variants)
      variant->steps.back()->dispatch->overlaps_previous = true;
  });
  for (const bool is_off : {false, true}) {
    const Device device(Package(bytes.data(), bytes.size()), "cuda:0",
                        {.no_dependent_launch = is_off});
    launch(device.op("scale"), "rows=2 cols=3");
    CHECK(cuda.launches.back().overlaps_previous == !is_off);
  }
}

TEST_CASE_METHOD(CudaFixture, "an old driver's map of a small tensor is mended on Blackwell") {
  const auto keeps_bit_85 = [&](const char* gpu, int version, uint64_t rows) {
    cuda.devices = {gpu};
    cuda.version = version;
    const auto driver = runtime::open_driver("cuda:0");
    std::array<uint64_t, 16> map = {};
    auto* bytes = reinterpret_cast<std::byte*>(map.data());
    driver->encode_tensor_map({&data, 2, 2, {512, rows}, {1024}, {64, 8}, 128, 0}, bytes);
    const uint64_t encoded = map[1];
    driver->move_tensor_map(this, bytes);
    CHECK(map[0] == reinterpret_cast<uintptr_t>(this));
    CHECK(map[1] == encoded);
    CHECK((encoded | 1 << 21) == UINT64_MAX);
    return encoded == UINT64_MAX;
  };
  CHECK_FALSE(keeps_bit_85("sm_100", 13010, 127));
  CHECK(keeps_bit_85("sm_100", 13010, 128));
  CHECK(keeps_bit_85("sm_100", 13020, 127));
  CHECK(keeps_bit_85("sm_90", 13010, 127));
}

TEST_CASE_METHOD(CudaFixture, "a cold launch in a capture works on a new driver") {
  cuda.capturing_stream = &data;
  launch(Device(package, "cuda:0").op("scale"), "rows=100 cols=512", &data);
  CHECK(cuda.launches.size() == 1);
  CHECK(cuda.modules.front().was_loaded_relaxed);
}

TEST_CASE_METHOD(CudaFixture, "on an old driver it fails naming preload, and touches nothing") {
  cuda.version = 12020;
  cuda.capturing_stream = &data;
  const Op op = Device(package, "cuda:0").op("scale");
  require_failure(PYHIP_AOT_NEEDS_PRELOAD, {"CUDA driver 12.2", "pyhip_aot_preload"},
                  [&] { launch(op, "rows=100 cols=512", &data); });
  CHECK((cuda.modules.empty() && cuda.launches.empty()));
  op.preload(op.problem("rows=100 cols=512"));
  launch(op, "rows=100 cols=512", &data);
  CHECK(cuda.launches.size() == 1);
}

TEST_CASE_METHOD(CudaFixture, "a compiler newer than the driver names both versions") {
  cuda.version = 12040;
  cuda.refuses_images = true;
  require_failure(PYHIP_AOT_DRIVER_ERROR,
                  {"CUDA driver 12.4", "nvcc 13.0.88", "upgrade the driver"},
                  [&] { launch(Device(package, "cuda:0").op("scale"), "rows=1 cols=1"); });
}

}  // namespace
}  // namespace pyhip_aot::testing
