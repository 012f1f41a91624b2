#pragma once

// What follows from a GPU's name and capability, and a GPU that stands in for a smaller one.

#include <string_view>
#include <vector>

#include "core/device_info.hpp"

namespace gemmscope {

std::vector<Unit> units_of(const DeviceInfo& gpu);

/// Holds a text for `limited`.
inline constexpr const char* kGpuLimitsVariable = "GEMMSCOPE_GPU_LIMITS";

/// What `limited` adds to a name.
inline constexpr std::string_view kLimitedMark = " (limited)";

/// `gpu` with no more than `limits`: a capability, SMs, KiB of shared memory for a block and GiB of
/// memory, as in "8.9,24,99,8". Throws InputError.
DeviceInfo limited(DeviceInfo gpu, std::string_view limits);

}  // namespace gemmscope
