// What the runtime's tests share.
#pragma once

#include <dlfcn.h>

#include <catch2/catch.hpp>
#include <functional>
#include <string>

#include "pyhip_aot/pyhip_aot.hpp"
#include "runtime/error.h"
#include "tests/stand_ins/stand_in.h"
#include "tools/package/package_writer.h"
#include "tools/support/files.h"

namespace pyhip_aot::testing {

inline const std::string kBuild = PYHIP_AOT_BUILD;
inline const std::string kScalePackage = kBuild + "/tests/scale.pkg";

inline std::string read_scale_package() { return tools::read_file(kScalePackage); }

// Loaded privately, from a folder on no search path; the runtime has to find it in the process.
inline void* stand_in_library(const std::string& file) {
  void* library = dlopen((kBuild + "/tests/" + file).c_str(), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library != nullptr);
  return library;
}

template <class Function>
Function* function_in(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

inline stand_in::State& fresh_state(void* library, std::vector<std::string> devices) {
  return *function_in<stand_in::State*()>(library, "stand_in_state")() = {
             .devices = std::move(devices), .version = 13000};
}

inline void* hip_library() { return stand_in_library("rocm6/libamdhip64.so.6"); }

inline stand_in::State& fresh_hip(std::vector<std::string> devices = {"gfx942:sramecc+:xnack-"}) {
  return fresh_state(hip_library(), std::move(devices));
}

// The scale op's gfx942 section alone, under the name `target`, with `change` made to its index and
// sound checksums.
inline std::string rewritten_package(const std::string& target,
                                     const std::function<void(format::IndexT&)>& change) {
  const auto package = runtime::Package::open(kScalePackage);
  const runtime::Section section(package, package->entry("gfx942", "scale"));
  format::IndexT index;
  section.index().UnPackTo(&index);
  change(index);
  const runtime::Buffer frames = section.read_frames();
  return tools::make_package(
      {tools::make_section(target, "scale", index, tools::text_of(frames.bytes()))});
}

// Requires `body` to fail with this status, and a message that holds each of the phrases.
inline void require_failure(pyhip_aot_status status, std::initializer_list<const char*> phrases,
                            const std::function<void()>& body) {
  try {
    body();
  } catch (const Exception& error) {
    CHECK(error.status() == status);
    for (const char* phrase : phrases) CHECK_THAT(error.what(), Catch::Contains(phrase));
    return;
  }
  FAIL("it succeeded");
}

// Host memory, which is what the stand-ins and the simulator take for device memory.
struct ScaleData {
  explicit ScaleData(size_t elements) : x(elements), y(elements, -1) {
    for (size_t i = 0; i < elements; ++i) x[i] = static_cast<float>(i + 1);
  }

  bool is_scaled_by(float factor) const {
    return std::equal(x.begin(), x.end(), y.begin(),
                      [=](float in, float out) { return out == factor * in; });
  }

  std::vector<float> x;
  std::vector<float> y;
};

}  // namespace pyhip_aot::testing
