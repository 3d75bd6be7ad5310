// Lies over the stock file, so that a simulated wave of 32 runs NVIDIA's form.
#pragma once

#include "prelude/nvidia/chain.h"
