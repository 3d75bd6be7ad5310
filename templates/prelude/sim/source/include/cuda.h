#pragma once
#include "prelude/sim/source/runtime.h"
