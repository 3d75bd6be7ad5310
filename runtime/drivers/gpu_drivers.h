#pragma once

#include <memory>

#include "runtime/drivers/driver.h"

namespace pyhip_aot::runtime {

std::unique_ptr<Driver> open_hip(int ordinal);
std::unique_ptr<Driver> open_cuda(int ordinal);

}  // namespace pyhip_aot::runtime
