#pragma once

#include <memory>

#include "core/device.hpp"

namespace gemmscope {

/// Opens GPU number `ordinal`. Throws DeviceError with the reason if it cannot: no driver, no such
/// card, or a build without CUDA.
std::unique_ptr<Device> open_cuda_device(int ordinal);

}  // namespace gemmscope
