#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/result.hpp"
#include "report/style.hpp"

namespace gemmscope {

/// The groups of one case, by size.
using CaseGroups = std::vector<std::vector<Result>>;

/// A line for each format: its speed in the last case, and its error in each. Empty for one format
/// that was timed, of which the table has said it all.
std::string format_ladder(std::span<const CaseGroups> cases, Style style);

}  // namespace gemmscope
