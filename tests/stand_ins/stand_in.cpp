#include "tests/stand_ins/stand_in.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <sstream>

#include "runtime/symbols.h"

namespace stand_in {
namespace {

constexpr int kRelaxedMode = 2;
constexpr size_t kImageStartBytes = 64;

thread_local int capture_mode = 0;

const char* environment(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : otherwise;
}

State initial_state() {
  State initial;
  std::istringstream words(environment("STAND_IN_DEVICES", "gfx942:sramecc+:xnack-"));
  for (std::string word; words >> word;) initial.devices.push_back(word);
  return initial;
}

}  // namespace

State& state() {
  static State instance = initial_state();
  return instance;
}

std::mutex& state_mutex() {
  static std::mutex mutex;
  return mutex;
}

int load_module(void** module, const void* image, int context) {
  const std::scoped_lock lock(state_mutex());
  if (state().refuses_images) return kErrorBadImage;
  const auto* bytes = static_cast<const char*>(image);
  *module =
      &state().modules.emplace_back(Module{.image = bytes,
                                           .image_start = std::string(bytes, kImageStartBytes),
                                           .context = context,
                                           .was_loaded_relaxed = capture_mode == kRelaxedMode});
  return 0;
}

int unload_module(void* handle, int context) {
  const std::scoped_lock lock(state_mutex());
  Module& module = *static_cast<Module*>(handle);
  if (module.context != context) return kErrorWrongContext;
  if (std::memcmp(module.image, module.image_start.data(), kImageStartBytes) != 0)
    return kErrorBadImage;
  module.is_loaded = false;
  return 0;
}

int get_function(void** function, void* module, const char* symbol) {
  static_cast<Module*>(module)->symbol = symbol;
  *function = module;
  return 0;
}

int exchange_capture_mode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int launch(void* function, Launch record, const void* arguments, size_t bytes) {
  const Module& module = *static_cast<Module*>(function);
  if (module.context != record.context) return kErrorWrongContext;
  if (!module.is_loaded || record.grid[0] * record.grid[1] * record.grid[2] == 0)
    return kErrorInvalidValue;
  if (!state().is_recording) return 0;
  record.symbol = module.symbol;
  record.arguments.assign(static_cast<const char*>(arguments), bytes);
  const std::scoped_lock lock(state_mutex());
  state().launches.push_back(std::move(record));
  return 0;
}

int fill(void* address, int value, size_t bytes, void* stream, int context) {
  std::memset(address, value, bytes);
  if (!state().is_recording) return 0;
  const std::scoped_lock lock(state_mutex());
  state().fills.push_back({address, value, bytes});
  state().launches.push_back({"fill", context, {}, {}, stream, ""});
  return 0;
}

double act_out(const std::string& symbol, const ScaleArguments& p) {
  static const int delay_us = std::stoi(environment("STAND_IN_LAUNCH_US", "0"));
  if (delay_us > 0) usleep(delay_us);
  const auto does = [&](const char* habit) { return symbol.find(habit) != std::string::npos; };
  if (does("crashes")) std::abort();
  while (does("hangs")) pause();
  const float factor = p.sign == pyhip_aot::runtime::symbol("minus") ? -p.factor : p.factor;
  const int64_t cols = does("skips_tail") ? p.cols / 64 * 64 : p.cols;
  for (int64_t row = 0; row < p.rows; ++row) {
    const float spoilt = does("spoils_a_row") && row == p.rows / 3 ? 1.001F : 1;
    for (int64_t col = 0; col < cols; ++col)
      p.y[row * p.ldy + col] = spoilt * factor * p.x[row * p.ldx + col];
  }
  if (does("overruns")) p.y[(p.rows - 1) * p.ldy + p.cols] = 0;
  if (!does("sound")) return 1;
  // 256 lanes are the fastest, and then 128.
  if (does("_l256_")) return 10;
  return does("_l128_") ? 20 : 30;
}

}  // namespace stand_in

extern "C" __attribute__((visibility("default"))) stand_in::State* stand_in_state() {
  return &stand_in::state();
}
