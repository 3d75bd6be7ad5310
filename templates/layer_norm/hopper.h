// layer_norm for long rows on Hopper.
#pragma once

#include "common/tma/row_cluster.h"
#include "layer_norm/layer_norm.h"

namespace pyhip_aot::device::rows {

template <class Config>
using ClusterLayerNorm = hopper::ClusterRowKernel<Config, LayerNormRow>;

}  // namespace pyhip_aot::device::rows
