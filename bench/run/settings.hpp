#pragma once

#include "bench/options/study_options.hpp"
#include "bench/plugins/host.hpp"
#include "measure/checkpoint.hpp"

namespace gemmscope {

/// What --resume compares that a run's context does not hold. Options that only bear on the verdict
/// are left out. `host` is null unless there are plug-ins.
Settings settings_of(const StudyRequest& request, const Case& study, const PluginHost* host);

}  // namespace gemmscope
