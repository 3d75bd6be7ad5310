// One layer of a model, from its family's traits.
#pragma once

#include "tools/model/layer_values.h"
#include "tools/model/quantisation.h"

namespace pyhip_aot::tools {

// Adds the model's next layer to it, with the layer's rotation and obstacles.
void read_layer(const Family& family, const Quantisation& quantisation, LayerValues& values,
                Model& model);

}  // namespace pyhip_aot::tools
