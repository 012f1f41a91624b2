#pragma once

#include <optional>

#include "core/device_info.hpp"

namespace gemmscope {

/// The maker's dense peak rates for exactly this product; empty for any other, and for a CPU.
std::optional<Peaks> datasheet_peaks(const DeviceInfo& device);

/// The peaks for a Run: the datasheet's, with a measured ceiling for whatever it lacks.
Peaks choose_peaks(const DeviceInfo& device, const Peaks& ceilings);

}  // namespace gemmscope
