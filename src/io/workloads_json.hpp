#pragma once

// The lists "workloads", "totals" and "padding" of a result file.

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "core/result.hpp"

namespace gemmscope {

/// Adds nothing for a run with no workload.
void put_workloads(nlohmann::ordered_json& file, const Run& run);

/// Throws InputError. Leaves out a workload that has a precision which this build does not know.
std::vector<Workload> workloads_of(const nlohmann::json& file);

}  // namespace gemmscope
