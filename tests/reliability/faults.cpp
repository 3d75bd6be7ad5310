// Makes each allocation and each driver call of a whole session fail in turn. It stands in for
// malloc, and is linked so that the runtime's dlsym hands out the driver's functions wrapped.
#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <set>
#include <utility>

#include "tests/reliability/support.h"

// NOLINTBEGIN(bugprone-reserved-identifier): glibc and the linker choose these names
extern "C" void* __libc_memalign(size_t alignment, size_t bytes);
extern "C" void* __libc_realloc(void* memory, size_t bytes);
extern "C" void __libc_free(void* memory);
extern "C" void* __real_dlsym(void* library, const char* name);
// NOLINTEND(bugprone-reserved-identifier)

namespace pyhip_aot::testing {
namespace {

enum class Fault : uint8_t { kNone, kAllocation, kDriverCall };

struct {
  Fault kind = Fault::kNone;
  int64_t countdown = 0;
  const char* victim = nullptr;  // what was made to fail, once something has been
  bool is_in_driver = false;     // whose own allocations are not ours to count
  int64_t live_bytes = 0;
} injector;

bool strikes(Fault kind, const char* name) {
  if (injector.is_in_driver || injector.kind != kind || injector.countdown-- != 0) return false;
  injector.victim = name;
  return true;
}

void count_bytes(void* memory, int sign) {
  if (!injector.is_in_driver)
    injector.live_bytes += sign * static_cast<int64_t>(malloc_usable_size(memory));
}

void* allocate(size_t alignment, size_t bytes) {
  void* memory =
      strikes(Fault::kAllocation, "malloc") ? nullptr : __libc_memalign(alignment, bytes);
  count_bytes(memory, 1);
  return memory;
}

// Every driver function returns an int and takes at most twelve integers and pointers, so one
// signature passes them all on.
using Word = intptr_t;
using AnyFunction = int(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
constexpr size_t kMostFunctions = 64;
std::array<std::pair<const char*, AnyFunction*>, kMostFunctions> wrapped = {};

template <size_t kSlot>
int wrapper(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k,
            Word l) {
  if (strikes(Fault::kDriverCall, wrapped[kSlot].first)) return stand_in::kErrorInvalidValue;
  injector.is_in_driver = true;
  const int status = wrapped[kSlot].second(a, b, c, d, e, f, g, h, i, j, k, l);
  injector.is_in_driver = false;
  return status;
}

template <size_t... kSlots>
void* wrap(const char* name, void* function, std::index_sequence<kSlots...> /*slots*/) {
  size_t slot = 0;
  while (wrapped.at(slot).first != nullptr && std::strcmp(wrapped[slot].first, name) != 0) ++slot;
  wrapped[slot] = {name, reinterpret_cast<AnyFunction*>(function)};
  return reinterpret_cast<void*>(
      std::array<AnyFunction*, kMostFunctions>{wrapper<kSlots>...}[slot]);
}

// From opening to closing. A call that fails must say why, and must work when it is made again.
class Session {
 public:
  explicit Session(const Vendor& vendor) : vendor_(vendor) {}

  // Says whether a call failed.
  bool run() {
    const std::array banned = {"scale.any.l128"};
    pyhip_aot_device_options options = PYHIP_AOT_DEVICE_OPTIONS_INIT;
    options.banned = banned.data();
    options.banned_count = banned.size();
    options.miss_log = "/dev/null";
    std::array<pyhip_aot_package*, 2> layers = {};
    pyhip_aot_package* package = nullptr;
    for (pyhip_aot_package*& layer : layers) call(pyhip_aot_open, kPackage, &layer);
    call(pyhip_aot_open_layers, layers.data(), layers.size(), &package);
    call(pyhip_aot_device_open, package, vendor_.devices[1], &options, &device_);
    for (pyhip_aot_package* opened : {layers[0], layers[1], package}) pyhip_aot_close(opened);
    call(pyhip_aot_find_op, device_, "scale", &op_);
    launch("rows=4 cols=2048 factor=3", 3);
    call(pyhip_aot_preload, op_, &problem_, "cols", 1, 4);
    launch("rows=1 cols=3 factor=5", 5);
    return has_failed_;
  }

  void close() { pyhip_aot_device_close(device_); }

 private:
  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) {
    pyhip_aot_error error = {};
    if (function(arguments..., &error) == PYHIP_AOT_OK) return;
    require(injector.victim != nullptr && error.status != PYHIP_AOT_INTERNAL_ERROR &&
                error.message[0] != '\0',
            error.message);
    has_failed_ = true;
    require(function(arguments..., &error) == PYHIP_AOT_OK, error.message);
  }

  void launch(const char* text, float factor) {
    pyhip_aot_selection selection;
    const std::array<const void*, 2> tensors = {x_.data(), y_.data()};
    call(pyhip_aot_problem_init, op_, &problem_, text);
    call(pyhip_aot_select, op_, &problem_, &selection);
    call(pyhip_aot_launch, &selection, tensors.data(), tensors.size(), workspace_.data(),
         workspace_.size(), &workspace_);
    require(!vendor_.computes || y_[0] == factor, "the result is right");
  }

  const Vendor& vendor_;
  bool has_failed_ = false;
  pyhip_aot_device* device_ = nullptr;
  pyhip_aot_op* op_ = nullptr;
  Problem problem_ = {};
  alignas(16) std::array<float, 4 * 2048> x_ = {1};
  alignas(16) std::array<float, 4 * 2048> y_ = {};
  alignas(16) std::array<std::byte, 256> workspace_ = {};
};

int64_t open_files() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

void fail_each_in_turn(const Vendor& vendor, Fault kind) {
  // A launch does as well without these.
  const std::set<std::string> unreported = {"hipThreadExchangeStreamCaptureMode",
                                            "cuThreadExchangeStreamCaptureMode",
                                            "cuCtxGetDevResource"};
  for (int64_t turn = -1;; ++turn) {  // the first has no fault, and lets the C library settle
    const stand_in::State& state = vendor.fresh_state();
    const int64_t files = open_files();
    const int64_t bytes = injector.live_bytes;
    injector = {kind, turn, nullptr, false, bytes};
    Session session(vendor);
    const bool has_failed = session.run();
    const bool was_closing = injector.victim == nullptr;
    session.close();
    injector.kind = Fault::kNone;
    const int64_t leaked = injector.live_bytes - bytes;
    if (turn < 0) continue;
    if (injector.victim == nullptr) {
      std::printf("%s: %ld %s failed in turn\n", vendor.devices[1], turn,
                  kind == Fault::kAllocation ? "allocations" : "driver calls");
      return require(turn > 20, "the session was intercepted");
    }
    const std::string after = " after failure " + std::to_string(turn) + ", of " + injector.victim;
    require(has_failed || was_closing || unreported.contains(injector.victim), "an error" + after);
    require(leaked == 0 && open_files() == files, "no leak" + after);
    // What the driver refuses to release stays with it.
    require(modules_loaded(state) + state.primary_references <= (was_closing ? 1 : 0),
            "every module is unloaded" + after);
  }
}

void launch_a_million_shapes() {
  const stand_in::State& state = kCuda.fresh_state();
  const Op op = Device(Package(kPackage), "cuda:0", {.miss_log = "/dev/null"}).op("scale");
  std::vector<std::byte> memory(1 << 20);
  Problem problem = op.problem("rows=4 cols=2048");
  op.preload(problem, {"cols", 2047, 2048});
  op.preload(op.problem("rows=100 cols=512 sign=minus"));
  const int64_t bytes = injector.live_bytes;
  for (int64_t shape = 0; shape < 1'000'000; ++shape) {
    op.set(problem, "rows", 1 + (shape % 250));
    op.set(problem, "cols", 1 + (shape / 250));
    op.select(problem).launch({&memory[shape / 16 * 16], memory.data()},
                              {memory.data(), memory.size()});
  }
  const int64_t growth = injector.live_bytes - bytes;
  require(growth == 0 && state.modules.size() == 3, "a million shapes take no memory");
}

}  // namespace
}  // namespace pyhip_aot::testing

namespace testing = pyhip_aot::testing;

#pragma GCC visibility push(default)
extern "C" {

void* malloc(size_t bytes) { return testing::allocate(alignof(max_align_t), bytes); }
void* aligned_alloc(size_t alignment, size_t bytes) { return testing::allocate(alignment, bytes); }

void* calloc(size_t count, size_t bytes) {
  void* memory = testing::allocate(alignof(max_align_t), count * bytes);
  if (memory != nullptr) explicit_bzero(memory, count * bytes);
  return memory;
}

void* realloc(void* memory, size_t bytes) {
  testing::count_bytes(memory, -1);
  void* moved = __libc_realloc(memory, bytes);
  testing::count_bytes(moved, 1);
  return moved;
}

void free(void* memory) {
  testing::count_bytes(memory, -1);
  __libc_free(memory);
}

void* __wrap_dlsym(void* library, const char* name) {  // NOLINT(bugprone-reserved-identifier)
  void* function = __real_dlsym(library, name);
  const std::string_view text = name;
  if (function == nullptr || text.starts_with("stand_in") || text.ends_with("GetErrorName"))
    return function;
  return testing::wrap(name, function, std::make_index_sequence<testing::kMostFunctions>());
}

}  // extern "C"
#pragma GCC visibility pop

int main() try {
  for (const testing::Vendor& vendor : {testing::kHip, testing::kCuda}) {
    testing::fail_each_in_turn(vendor, testing::Fault::kAllocation);
    testing::fail_each_in_turn(vendor, testing::Fault::kDriverCall);
  }
  testing::launch_a_million_shapes();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
