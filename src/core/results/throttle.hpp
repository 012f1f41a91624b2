#pragma once

#include <string_view>

namespace gemmscope {

/// The throttle reason of a row that waited for a core. Unlike a power cap, it says nothing about
/// the device, so the analysis does not trust such a row's time.
inline constexpr std::string_view kCrowded = "other processes on the same cores";

}  // namespace gemmscope
