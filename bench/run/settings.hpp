#pragma once

// What two runs must have in common for one to go on where the other stopped.

#include <map>
#include <span>
#include <string>

#include "bench/plugins/host.hpp"
#include "bench/options/study_options.hpp"
#include "cases/gemm/study.hpp"

namespace gemmscope {

/// Each key is a name that a message can give.
using Settings = std::map<std::string, std::string>;

/// What a run's context does not hold. Options that only bear on the verdict are left out.
Settings settings_of(const StudyRequest& request, std::span<const std::string> row_names);
/// `host` is null unless there are plug-ins.
Settings settings_of(const StudyRequest& request, const Plan& plan, const PluginHost* host);

/// The device and its software, and the context of a run that has just begun.
Settings settings_of(const Run& run);

/// Names the first setting that differs, and the device before any other.
Refusal difference(Settings before, Settings now);

}  // namespace gemmscope
