#pragma once

#include <string>

#include "core/device_info.hpp"
#include "report/render/style.hpp"

namespace gemmscope {

/// What the device is, and its datasheet's peaks beside the ceilings that were measured.
std::string format_device(const DeviceInfo& device, const Peaks& ceilings, Style style);

}  // namespace gemmscope
