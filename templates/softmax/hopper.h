// softmax for long rows on Hopper.
#pragma once

#include "common/tma/row_cluster.h"
#include "softmax/softmax.h"

namespace pyhip_aot::device::rows {

template <class Config>
using ClusterSoftmax = hopper::ClusterRowKernel<Config, SoftmaxRow>;

}  // namespace pyhip_aot::device::rows
