#pragma once

#include <memory>

#include "core/device.hpp"

namespace gemmscope {

/// Opens the processor that this program runs on. Throws DeviceError in a build without oneDNN.
std::unique_ptr<Device> open_cpu_device();

}  // namespace gemmscope
