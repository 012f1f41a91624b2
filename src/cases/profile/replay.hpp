#pragma once

// The part of `gemmscope profile` that runs under the profiler.

#include <map>
#include <string>

#include "measure/session.hpp"

namespace gemmscope {

/// The NVTX range around every launch that is to be profiled. The one inside it is the row's name.
inline constexpr const char* kProfileRange = "gemmscope";

/// Each row that `labels` names is checked in the configuration of that label, and then called once
/// inside those two ranges. A race among configurations would be decided by the profiler's
/// overhead, so none is run.
void replay(Case study, Device& device, const std::map<std::string, std::string>& labels,
            const Observer& observer = {});

}  // namespace gemmscope
