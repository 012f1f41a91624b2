#pragma once

// The closing lines of a report: the rows that are wrong, missing or unsteady, and the counts.

#include <string>

#include "core/results/run.hpp"
#include "report/fit.hpp"
#include "report/style.hpp"

namespace gemmscope {

/// Every wrong row with its whole reason, then the counts.
std::string format_tally(const Run& run, Style style);

/// The same for a first screen. Where there is no room for a line each, the wrong rows of one
/// precision and kernel share one.
ScreenPart tally_part(const Run& run, Style style);

/// Why a size, or a plug-in at some size, has no time at all.
ScreenPart skipped_part(const Run& run, Style style);

}  // namespace gemmscope
