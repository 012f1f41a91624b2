#pragma once

#include <span>

#include "core/results/run.hpp"

namespace gemmscope {

/// Sets every metric that is not measured, in the rows of one group: those that follow from a
/// row's problem, its samples and its measured metrics, from the group's baseline, and from the
/// run's peaks and prices. It replaces what an earlier call or a result file left.
void derive_metrics(std::span<Row> group, const Run& run);

}  // namespace gemmscope
