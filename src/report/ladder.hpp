#pragma once

#include <span>
#include <string>

#include "analysis/rows.hpp"
#include "core/results/run.hpp"
#include "report/fit.hpp"
#include "report/style.hpp"

namespace gemmscope {

/// A line for each format: its speed in the last case, and its error in each. Empty for one format
/// that was timed, of which the table has said it all.
std::string format_ladder(std::span<const CaseGroups> cases, Style style);

/// For a first screen: a column for each format, with its speed at a few sizes of the case, and its
/// error, accuracy and energy.
ScreenPart ladder_part(const CaseGroups& groups, const Run& run, Style style);

}  // namespace gemmscope
