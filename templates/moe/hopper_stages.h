// What a stage of moe's wgmma kernel holds for each kind of operands, and how its weights arrive.
#pragma once

#include "common/hopper/fp8_main_loop.h"
#include "common/hopper/mxfp4_main_loop.h"

namespace pyhip_aot::device::moe {

// The stage of two formats has the weights in a swizzled tile on the left.
template <class StageType>
struct TiledWeights {
  using Stage = StageType;

  template <class At>
  static PYHIP_DEVICE void load(Stage& stage, const TensorMap& map, At corner,
                                hopper::MBarrier& filled) {
    filled.arrive_expecting(sizeof(stage.left));
    stage.left.load(map, corner, filled);
  }

  static PYHIP_DEVICE auto& activations(Stage& stage) { return stage.right; }
};

template <class Config>
struct DenseStages
    : TiledWeights<
          hopper::OperandStage<hopper::SwizzledTile<bf16, Config::block_n, Config::block_k>,
                               hopper::SwizzledTile<bf16, Config::block_m, Config::block_k>>> {
  static constexpr i32 activation_bytes = 2 * Config::block_k;
};

template <class Config>
struct Fp8Stages
    : TiledWeights<hopper::Fp8Stage<hopper::SwizzledTile<e4m3fn, Config::block_n, hopper::fp8_step>,
                                    hopper::SwizzledTile<e4m3fn, Config::block_m, hopper::fp8_step>,
                                    Config::block_m, Config::block_n>> {
  static constexpr i32 activation_bytes = hopper::fp8_step;
};

template <class Config>
struct Mxfp4Stages {
  using Stage = hopper::Mxfp4Stage<Config::block_m, Config::block_n>;
  static constexpr i32 activation_bytes = 2 * hopper::mxfp4_step;

  template <class At>
  static PYHIP_DEVICE void load(Stage& stage, const TensorMap& map, At corner,
                                hopper::MBarrier& filled) {
    corner.column /= 2;
    filled.arrive_expecting(sizeof(stage.codes));
    hopper::tma_load(stage.codes, map, corner, filled);
  }

  static PYHIP_DEVICE auto& activations(Stage& stage) { return stage.activations; }
};

}  // namespace pyhip_aot::device::moe
