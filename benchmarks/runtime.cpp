// Times the runtime's host side: runtime_benchmark PKG DEVICE
// With target:NAME for the device, only what needs no GPU is timed.
#include <algorithm>
#include <chrono>
#include <random>

#include "pyhip_aot/pyhip_aot.hpp"
#include "runtime/device.h"
#include "runtime/drivers/library.h"
#include "tools/check/test_cases.h"
#include "tools/check/workbench.h"
#include "tools/support/report.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr int kRounds = 41;
constexpr int kLaunchesAtOnce = 200;  // few enough not to fill the driver's queue
constexpr size_t kTensorBytes = size_t{256} << 20;

template <class Body>
double nanoseconds(Body body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <class Round>
double median_of_rounds(Round round) {
  std::vector<double> values(kRounds);
  std::ranges::generate(values, round);
  return median(values);
}

double ns_a_selection(const Op& op, const std::vector<Problem>& problems) {
  pyhip_aot_selection selection;
  return nanoseconds([&] {
           for (const Problem& problem : problems) {
             if (pyhip_aot_select(op.handle(), &problem, &selection, nullptr) != PYHIP_AOT_OK)
               refuse("a selection failed");
           }
         }) /
         static_cast<double>(problems.size());
}

void time_selection(const Package& package, const std::string& target, const std::string& op_name,
                    Listing& results) {
  const auto open = [&] { return Device(package, "target:" + target).op(op_name); };
  const Op op = open();
  std::vector<Problem> tabled;
  for (const TableRow& row : rows_of(*static_cast<runtime::Op*>(op.handle())))
    tabled.push_back(row.problem);
  if (tabled.empty()) return;
  const std::string title = sprint("{} ({} rows): select", op_name, tabled.size());
  std::mt19937 random(1);
  std::ranges::shuffle(tabled, random);
  results.rows.push_back({title + " a tabled shape",
                          median_of_rounds([&] { return ns_a_selection(op, tabled); }), "ns"});

  // Near the rows, since that takes the longest; and no shape twice.
  int64_t serial = 0;
  results.rows.push_back({title + " a new shape", median_of_rounds([&] {
                            std::vector<Problem> fresh(1000);
                            for (Problem& problem : fresh) {
                              problem = tabled[random() % tabled.size()];
                              problem.values[0] +=
                                  1 + static_cast<int64_t>(random() % problem.values[0]);
                              op.set(problem, "ldc", 8 * (100'000 + ++serial));
                            }
                            return ns_a_selection(op, fresh);
                          }),
                          "ns"});
}

// Passes everything on to CUDA, and keeps the launches so that they can be made again by hand.
class LaunchRecorder final : public runtime::Driver {
 public:
  struct Attribute {  // CUlaunchAttribute
    int id;
    alignas(8) std::array<uint32_t, 16> value;
  };

  struct Config {  // CUlaunchConfig
    std::array<uint32_t, 3> grid;
    std::array<uint32_t, 3> block;
    uint32_t shared_bytes;
    void* stream;
    const Attribute* attributes;
    size_t attribute_count;
  };

  explicit LaunchRecorder(const std::string& device) : cuda_(runtime::open_driver(device)) {}

  const runtime::DeviceInfo& info() const override { return cuda_->info(); }
  runtime::Context enter() override { return cuda_->enter(); }
  runtime::LoadedKernel load(const runtime::KernelImage& image, void* stream) override {
    return cuda_->load(image, stream);
  }
  void unload(const runtime::LoadedKernel& kernel,
              const runtime::Context& context) noexcept override {
    cuda_->unload(kernel, context);
  }
  void fill(void* /*address*/, uint8_t /*value*/, uint64_t /*bytes*/, void* /*stream*/) override {
    refuse("a fill cannot be recorded");
  }
  void encode_tensor_map(const runtime::TensorMapRequest& request, std::byte* map) override {
    cuda_->encode_tensor_map(request, map);
  }
  void move_tensor_map(void* base, std::byte* map) override { cuda_->move_tensor_map(base, map); }

  void launch(const runtime::KernelLaunch& launch, void* stream) override {
    Call& call = calls_.emplace_back();
    const auto [x, y, z] = launch.cluster;
    if (x * y * z > 1) call.attributes.push_back({4, {x, y, z}});
    if (launch.overlaps_previous) call.attributes.push_back({6, {1}});
    call.config = {launch.grid, {launch.threads, 1, 1}, launch.dynamic_shared_bytes,
                   stream,      call.attributes.data(), call.attributes.size()};
    call.function = launch.function;
    std::ranges::copy(launch.arguments, call.arguments.begin());
  }

  void launch_bare() {
    for (Call& call : calls_) {
      void* arguments = call.arguments.data();
      if (launch_(&call.config, call.function, &arguments, nullptr) != 0)
        refuse("the bare launch failed");
    }
  }

 private:
  struct Call {
    alignas(64) std::array<std::byte, runtime::kMaxArgumentBytes> arguments = {};
    std::vector<Attribute> attributes;
    Config config = {};
    void* function = nullptr;
  };

  std::unique_ptr<runtime::Driver> cuda_;
  runtime::DriverFunction<const Config*, void*, void**, void**> launch_{runtime::Library::cuda(),
                                                                        "cuLaunchKernelEx"};
  std::list<Call> calls_;
};

class LaunchTimer {
 public:
  LaunchTimer(std::string path, std::string device)
      : path_(std::move(path)), device_(std::move(device)), bench_(Workbench::open(device_)) {
    for (size_t i = 0; i < memory_.size(); ++i) {
      memory_[i] = bench_->allocate(kTensorBytes);
      bench_->fill(memory_[i].get(), 0x3C, kTensorBytes);
      pointers_[i] = memory_[i].get();
    }
  }

  double us_to_first_result(const std::string& op, const std::string& problem) const {
    std::optional<Device> device;
    return nanoseconds([&] {
             launch(device.emplace(Package(path_), device_).op(op).select(problem));
             bench_->synchronize();
           }) /
           1000;
  }

  void time_warm_launch(const std::string& op, const std::string& problem, Listing& results) const {
    auto owned = std::make_unique<LaunchRecorder>(device_);
    LaunchRecorder& recorder = *owned;
    runtime::Device recorded(runtime::Package::open(path_), std::move(owned),
                             PYHIP_AOT_DEVICE_OPTIONS_INIT);
    Selection selection;
    recorded.op(op).select(recorded.op(op).type().parse(problem), selection);
    launch(selection);

    const Device device(Package(path_), device_);
    selection = device.op(op).select(problem);
    std::vector<double> ours;
    std::vector<double> bare;
    std::vector<double> unseen;
    size_t offset = 0;
    for (int round = 0; round < 5 * kRounds; ++round) {
      ours.push_back(ns_a_launch([&] { launch(selection); }));
      unseen.push_back(ns_a_launch([&] { launch(selection, offset += 256); }));
      bare.push_back(ns_a_launch([&] { recorder.launch_bare(); }));
    }
    const std::string title = sprint("{} {}: ", op, problem);
    results.rows.push_back({title + "warm launch", median(ours), "ns"});
    results.rows.push_back({title + "bare driver calls", median(bare), "ns"});
    results.rows.push_back({title + "ratio", median(ours) / median(bare), "x"});
    results.rows.push_back(
        {title + "ratio, with a pointer never seen", median(unseen) / median(bare), "x"});
  }

 private:
  void launch(const Selection& selection, size_t first_offset = 0) const {
    std::array pointers = pointers_;
    pointers[0] = memory_[0].get() + first_offset;
    selection.launch(pointers.data(), pointers.size(), {memory_.back().get(), kTensorBytes},
                     bench_->stream());
  }

  template <class Launch>
  double ns_a_launch(Launch launch_once) const {
    bench_->synchronize();
    return nanoseconds([&] {
             for (int i = 0; i < kLaunchesAtOnce; ++i) launch_once();
           }) /
           kLaunchesAtOnce;
  }

  std::string path_;
  std::string device_;
  std::unique_ptr<Workbench> bench_;
  std::array<DeviceMemory, 5> memory_;
  std::array<const void*, 5> pointers_ = {};
};

void run(const std::string& path, const std::string& device) {
  Listing results = {{"what", "median", "unit"}};
  if (device.starts_with("cuda:")) {
    const LaunchTimer timer(path, device);
    const auto first_result = [&] {
      return timer.us_to_first_result("gemm", "m=16 n=4096 k=4096");
    };
    results.rows.push_back({"open to first result, the process's first", first_result(), "us"});
    results.rows.push_back({"open to first result, again", median_of_rounds(first_result), "us"});
    timer.time_warm_launch("gemm", "m=4 n=2880 k=512", results);
    timer.time_warm_launch("gemm", "m=1024 n=1024 k=1024", results);
    timer.time_warm_launch("gemm_mxfp4", "m=32 n=4096 k=512", results);
  }
  results.rows.push_back(
      {"open and close the package",
       median_of_rounds([&] { return nanoseconds([&] { Package{path}; }) / 1000; }), "us"});
  const Package package(path);
  const std::string target = Device(package, device).target();
  for (const char* op : {"gemm", "gemm_mxfp4"}) time_selection(package, target, op, results);
  print_line(Report()
                 .add("device", runtime::open_driver(device)->info().name)
                 .add("results", results)
                 .render(Format::kTable));
}

}  // namespace
}  // namespace pyhip_aot::tools

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: runtime_benchmark PKG cuda:N|target:NAME");
  pyhip_aot::tools::run(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  pyhip_aot::tools::print_note(error.what());
  return 1;
}
