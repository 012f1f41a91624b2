#pragma once

#include <string>

#include "core/results/run.hpp"
#include "report/render/style.hpp"

namespace gemmscope {

/// The closing lines: each format's speed and error, each case's gain from Tensor Cores, what
/// bounds it, and any wrong rows.
std::string format_summary(const Run& run, Style style);

}  // namespace gemmscope
