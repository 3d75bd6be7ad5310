// What the stand-in HIP and CUDA libraries pretend to be, and what they have been asked to do. A
// test in the same process reaches this through stand_in_state(); another sets the environment:
//   STAND_IN_DEVICES    target IDs, separated by spaces
//   STAND_IN_LAUNCH_US  how long each launch really takes
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <vector>

namespace stand_in {

inline constexpr int kCus = 304;
inline constexpr int kErrorInvalidValue = 1;
inline constexpr int kErrorNoDevice = 100;
inline constexpr int kErrorBadImage = 200;
inline constexpr int kErrorWrongContext = 201;

struct Module {
  const char* image;  // HIP keeps the caller's pointer
  std::string image_start;
  int context;
  std::string symbol = {};
  bool was_loaded_relaxed = false;
  bool is_loaded = true;
};

struct Launch {
  std::string symbol;  // "fill" for a memset
  int context;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  void* stream;
  std::string arguments;
  bool overlaps_previous = false;
};

struct Fill {
  void* address;
  int value;
  size_t bytes;
};

struct State {
  std::vector<std::string> devices;
  int version = 0;
  bool refuses_images = false;
  bool is_recording = true;
  int refused_device = -1;  // which HIP will not switch to
  int green_sms = 0;        // of any CUDA context but a primary one; 0 for all
  void* capturing_stream = nullptr;
  int primary_references = 0;
  std::list<Module> modules = {};
  std::vector<Launch> launches = {};
  std::vector<Fill> fills = {};
};

// Shared by the two libraries' sources.
State& state();
std::mutex& state_mutex();
int load_module(void** module, const void* image, int context);
int unload_module(void* module, int context);
int get_function(void** function, void* module, const char* symbol);
int exchange_capture_mode(int* mode);
int launch(void* function, Launch record, const void* arguments, size_t bytes);
int fill(void* address, int value, size_t bytes, void* stream, int context);

// The arguments of the test op's kernel, as its manifest lists them.
struct ScaleArguments {
  const float* x;
  float* y;
  int32_t rows;
  int64_t ldx;
  int64_t ldy;
  int32_t cols;
  float factor;
  int32_t sign;
  int32_t blocks;
};

// Computes the test op, as well or as badly as the kernel's name says. Returns its microseconds.
double act_out(const std::string& symbol, const ScaleArguments& arguments);

}  // namespace stand_in
