// rms_norm for long rows on Hopper.
#pragma once

#include "common/tma/row_cluster.h"
#include "rms_norm/rms_norm.h"

namespace pyhip_aot::device::rows {

template <class Config>
using ClusterRmsNorm = hopper::ClusterRowKernel<Config, RmsNormRow>;

}  // namespace pyhip_aot::device::rows
