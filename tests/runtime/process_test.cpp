// What befalls a server's process: forks, other ranks, limits and full disks.
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cfenv>
#include <csignal>
#include <fstream>
#include <latch>
#include <thread>

#include "pyhip_aot/weights.h"
#include "runtime/once.h"
#include "tests/runtime/support.h"
#include "tools/support/text.h"

namespace pyhip_aot::testing {
namespace {

pid_t start_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  std::signal(SIGALRM, SIG_DFL);
  alarm(20);
  body();
  _exit(0);
}

bool ends_well(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

class LoggedMisses {
 public:
  LoggedMisses() { tools::fs::remove(path); }

  void select_rows(int first, int last, uint64_t max_bytes = 0) const {
    const Op op = Device(Package(kScalePackage), "target:gfx942",
                         {.miss_log = path, .max_miss_log_bytes = max_bytes})
                      .op("scale");
    for (int rows = first; rows <= last; ++rows) op.select("cols=3 rows=" + std::to_string(rows));
  }

  std::vector<std::string> lines() const { return tools::split(tools::read_file(path), "\n"); }

  const std::string path = kBuild + "/tests/misses.log";
};

TEST_CASE("a child that is forked during a first use makes the value itself") {
  runtime::Once<int> once;
  std::latch has_begun(1);
  std::latch may_end(1);
  const std::jthread maker([&] {
    once.get([&] {
      has_begun.count_down();
      may_end.wait();
      return std::make_unique<int>(1);
    });
  });
  has_begun.wait();
  CHECK(ends_well(start_child([&] {
    if (once.get([] { return std::make_unique<int>(2); }) != 2) _exit(1);
  })));
  may_end.count_down();
  CHECK(once.get([] { return std::make_unique<int>(3); }) == 1);
}

TEST_CASE("a child finds an op while another thread of its parent was finding it") {
  const Device device(Package(kScalePackage), "target:gfx942");
  const std::jthread finder([&](const std::stop_token& token) {
    while (!token.stop_requested()) device.op("scale");
  });
  for (int i = 0; i < 15; ++i) REQUIRE(ends_well(start_child([&] { device.op("scale"); })));
}

TEST_CASE_METHOD(LoggedMisses, "restarts write no miss twice") {
  for (int restart = 0; restart < 3; ++restart) select_rows(1, 300);
  select_rows(300, 301);
  CHECK(lines().size() == 301);
  CHECK(lines().front() == "scale rows=1 cols=3 sign=plus target=gfx942 cus=304");
}

TEST_CASE_METHOD(LoggedMisses, "ranks that run at once lose no miss, and repeat few") {
  std::array<pid_t, 8> ranks = {};
  for (pid_t& rank : ranks) rank = start_child([&] { select_rows(1, 300); });
  CHECK(std::ranges::all_of(ranks, ends_well));
  const std::vector<std::string> written = lines();
  CHECK(std::set(written.begin(), written.end()).size() == 300);
  CHECK(written.size() < 600);  // a rank that is kept waiting for the lock goes on without it
}

TEST_CASE_METHOD(LoggedMisses, "a full log stays within its bound, and says so once") {
  select_rows(1, 50, 500);
  select_rows(51, 99, 500);
  CHECK(tools::fs::file_size(path) <= 500);
  CHECK(lines().size() == 9);
  CHECK(lines().back().starts_with("# full"));
}

TEST_CASE_METHOD(LoggedMisses, "a line that a full disk cut is not made to look whole") {
  std::ofstream(path) << "scale rows=9 cols=3 sign=plus target=gfx942 cus=30";
  select_rows(1, 1);
  CHECK(lines() ==
        std::vector<std::string>{"scale rows=9 cols=3 sign=plus target=gfx942 cus=30<cut>",
                                 "scale rows=1 cols=3 sign=plus target=gfx942 cus=304"});
}

TEST_CASE_METHOD(LoggedMisses, "a limit on file size ends the log, not the process") {
  CHECK(ends_well(start_child([&] {
    const rlimit limit = {1024, 1024};
    setrlimit(RLIMIT_FSIZE, &limit);
    select_rows(1, 100);
  })));
  CHECK(lines().back().starts_with("# full"));
}

TEST_CASE_METHOD(LoggedMisses, "a pipe that nobody reads stalls nothing") {
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  CHECK(ends_well(start_child([&] { select_rows(1, 2000); })));
}

TEST_CASE("weights are quantised alike in every rounding mode, which is left as it was") {
  std::array<float, 64> x = {};
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i) * 0.0937F;
  const auto codes_under = [&](int mode) {
    std::array<uint8_t, 160> codes = {};
    float fp8_scale = 0;
    float global_scale = 0;
    std::fesetround(mode);
    pyhip_aot_quantize_mxfp4(x.data(), "f32", 1, 64, codes.data(), &codes[32], nullptr);
    pyhip_aot_quantize_nvfp4(x.data(), "f32", 1, 64, &codes[40], &codes[72], &global_scale,
                             nullptr);
    pyhip_aot_quantize_fp8(x.data(), "f32", 1, 64, "e4m3fn", "row", "none", &codes[80], &fp8_scale,
                           nullptr);
    const int mode_after = std::fegetround();
    std::fesetround(FE_TONEAREST);
    CHECK((mode_after == mode && fp8_scale > 0 && global_scale > 0));
    return std::tuple(codes, fp8_scale, global_scale);
  };
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO})
    CHECK(codes_under(mode) == codes_under(FE_TONEAREST));
}

}  // namespace
}  // namespace pyhip_aot::testing
