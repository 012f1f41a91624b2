#pragma once

#include <span>

#include "analysis/rows.hpp"
#include "report/render/fit.hpp"

namespace gemmscope {

/// A line for each format: its speed in the last case, and its error in each. Empty for one format
/// that was timed, of which the table has said it all.
Section ladder_section(std::span<const CaseGroups> cases);

/// For a first screen: a column for each format, with its speed at a few sizes of the case, and its
/// error, accuracy and energy.
ScreenPart ladder_part(const CaseGroups& groups, const Run& run);

}  // namespace gemmscope
