#pragma once

// The closing lines of a report: the rows that are wrong, missing or unsteady, and the counts.

#include "core/results/run.hpp"
#include "report/render/fit.hpp"

namespace gemmscope {

/// Every wrong row with its whole reason, then the counts.
Blocks tally_lines(const Run& run);

/// The same for a first screen. Where there is no room for a line each, the wrong rows of one
/// precision and kernel share one.
ScreenPart tally_part(const Run& run);

/// Why a size, or a plug-in at some size, has no time at all.
ScreenPart skipped_part(const Run& run);

}  // namespace gemmscope
