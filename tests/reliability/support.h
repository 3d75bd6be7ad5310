// What the two programs here share. They need a process each, and so are not among the unit tests.
#pragma once

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "pyhip_aot/pyhip_aot.hpp"
#include "tests/stand_ins/stand_in.h"

namespace pyhip_aot::testing {

// It has both AMD and NVIDIA code, whether or not there is an nvcc here.
inline constexpr const char* kPackage = PYHIP_AOT_SOURCE "/tests/compat/v1/scale.pkg";

inline void require(bool truth, std::string_view what) {
  if (truth) return;
  std::fprintf(stderr, "failed: %s\n", std::string(what).c_str());
  std::_Exit(1);
}

// A stand-in driver with two devices.
struct Vendor {
  const char* library;
  const char* target_id;
  std::array<const char*, 2> devices;
  bool computes;

  stand_in::State& fresh_state() const {
    void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    require(handle != nullptr, library);
    auto* state = reinterpret_cast<stand_in::State* (*)()>(dlsym(handle, "stand_in_state"));
    return *state() = {.devices = {target_id, target_id}, .version = 12020, .is_recording = false};
  }
};

inline constexpr Vendor kHip = {
    PYHIP_AOT_BUILD "/tests/rocm6/libamdhip64.so.6", "gfx942", {"hip:0", "hip:1"}, true};
inline constexpr Vendor kCuda = {
    PYHIP_AOT_BUILD "/tests/cuda/libcuda.so.1", "sm_90", {"cuda:0", "cuda:1"}, false};

inline size_t modules_loaded(const stand_in::State& state) {
  size_t count = 0;
  for (const stand_in::Module& module : state.modules) count += module.is_loaded ? 1 : 0;
  return count;
}

}  // namespace pyhip_aot::testing
