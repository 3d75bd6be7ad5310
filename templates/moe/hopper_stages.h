// What a stage of moe's wgmma kernel holds for each kind of operands, and how its weights arrive.
#pragma once

#include "common/hopper/fp8_main_loop.h"
#include "common/hopper/packed_main_loop.h"
#include "moe/expert.h"

namespace pyhip_aot::device::moe {

// The stage of two formats has the weights in a swizzled tile on the left.
template <class StageType>
struct TiledWeights {
  using Stage = StageType;
  using WeightTerms = NoShared;

  template <class At>
  static PYHIP_DEVICE void load(Stage& stage, const TensorMap& map, At corner,
                                hopper::MBarrier& filled) {
    filled.arrive_expecting(sizeof(stage.left));
    stage.left.load(map, corner, filled);
  }

  static PYHIP_DEVICE auto& activations(Stage& stage) { return stage.right; }
};

template <class Config, class T>
struct DenseStages
    : TiledWeights<
          hopper::OperandStage<hopper::SwizzledTile<T, Config::block_n, Config::block_k>,
                               hopper::SwizzledTile<T, Config::block_m, Config::block_k>>> {};

template <class Config>
struct Fp8Stages
    : TiledWeights<hopper::Fp8Stage<hopper::SwizzledTile<e4m3fn, Config::block_n, hopper::fp8_step>,
                                    hopper::SwizzledTile<e4m3fn, Config::block_m, hopper::fp8_step>,
                                    Config::block_m, Config::block_n>> {};

template <class Config>
struct PackedStages {
  using T = Element<Config::factor>;
  static constexpr bool is_int4 = Config::operands == symbol("int4");
  using Format = Either<
      is_int4, hopper::Int4Weights<T, Config::span>,
      Either<Config::operands == symbol("nvfp4"), hopper::Nvfp4Weights<T>, hopper::Mxfp4Weights>>;
  using Stage = hopper::PackedStage<T, Config::block_m, Config::block_n, Config::block_k>;
  using WeightTerms = Vector<hopper::SharedBatch<Format>, Config::block_n / hopper::warp_rows>;

  static PYHIP_DEVICE typename Format::Source terms(const typename Config::Arguments& p,
                                                    i64 expert) {
    if constexpr (is_int4) {
      return groups_of_expert<T>(p, expert);
    } else {
      const i32 spans = p.k / Format::span;
      return {static_cast<const u8*>(p.w_scale) + expert * p.n * spans, spans, p.n, spans};
    }
  }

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
