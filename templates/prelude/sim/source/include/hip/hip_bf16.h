#pragma once
#include "prelude/sim/source/halves.h"
