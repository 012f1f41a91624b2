#pragma once

#include <span>
#include <string>

#include "core/results/run.hpp"
#include "io/ncu.hpp"
#include "report/render/style.hpp"

namespace gemmscope {

/// Each row of `run`, which was timed with no profiler, beside the launches in its range. It ends
/// with what the columns mean.
std::string format_profile(const Run& run, std::span<const ProfiledLaunch> launches, Style style);

}  // namespace gemmscope
