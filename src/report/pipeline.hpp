#pragma once

// Host-to-host inference in the terminal report.

#include <span>
#include <string>
#include <vector>

#include "core/results/run.hpp"

namespace gemmscope {

/// The headings, then a line for each row of a pipeline's group, as `align` gives them.
std::vector<std::string> pipeline_lines(std::span<const Row> group);

/// For the summary: the best way at each batch, and what it gains.
std::string pipeline_conclusions(const Run& run);

}  // namespace gemmscope
