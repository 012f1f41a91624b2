#pragma once

// The part of `gemmscope profile` that runs under the profiler.

#include <functional>
#include <map>
#include <string>

#include "cases/gemm/study.hpp"

namespace gemmscope {

/// The NVTX range around every launch that is to be profiled. The one inside it is the row's name.
inline constexpr const char* kProfileRange = "gemmscope";

/// Calls each row that `labels` names once, in the configuration of that label, and inside those
/// two ranges. A race among configurations would be decided by the profiler's overhead, so none is
/// run. A pipeline's rows make a few calls, and have only the inner range.
void replay(Plan plan, Device& device, const std::map<std::string, std::string>& labels,
            const Observer& observer = {});

}  // namespace gemmscope
