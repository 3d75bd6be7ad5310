// A GPU architecture, or its simulator form, as a targets.toml describes it.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/support/files.h"

namespace pyhip_aot::tools {

enum class Toolchain : uint8_t { kAmd, kNvidia, kSimulator };

// The facts that say what a target can do. Device code sees each that is not 0 as a macro,
// PYHIP_AOT_HAS_FP8 for has_fp8, and a manifest may list one among `targets`.
inline constexpr std::array kCapabilities = {
    "wave_size",          "xcds",    "shared_banks", "matrix_lane_values", "fp8_lane_values",
    "int8_lane_values",   "has_fp8", "has_fp4",      "fp8_is_fnuz",        "has_bf16_conversion",
    "has_fp8_conversion", "has_tma", "has_wgmma",    "has_tcgen05",        "has_async_copy",
    "largest_cluster"};

struct Target {
  std::string name;  // the architecture, or that after "sim-"
  std::string architecture;
  Toolchain toolchain = Toolchain::kSimulator;
  std::string family;
  std::string device;
  int64_t cus = 0;
  int64_t oldest_compiler = 0;           // major * 100 + minor
  std::map<std::string, int64_t> facts;  // with every capability

  int64_t fact(const std::string& fact_name) const;  // 0 if it is not given
  std::string_view fp8() const { return fact("fp8_is_fnuz") != 0 ? "e4m3fnuz" : "e4m3fn"; }

  // Whether a manifest's list of targets, families and capabilities takes this one in.
  bool is_among(const std::vector<std::string>& names) const;
};

// Of each folder's prelude/targets.toml. An entry of an earlier folder changes the one of the same
// name in a later folder.
std::vector<Target> read_targets(std::span<const fs::path> folders);

// What this program knows of a stock target where there are no templates: its vendor, family and
// capabilities. Null for any other name.
const Target* find_stock_target(std::string_view name);

std::string_view architecture_of(std::string_view target);  // the name without "sim-"

}  // namespace pyhip_aot::tools
