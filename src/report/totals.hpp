#pragma once

#include <string>

#include "analysis/totals.hpp"
#include "report/fit.hpp"
#include "report/style.hpp"

namespace gemmscope {

/// "q_proj and 2 more", as the user wrote it; empty if the GEMM has no name.
std::string share_title(const Share& share);

/// For each workload: its time in each precision, and the GEMMs that take most of it. Then where
/// padding helped. Empty for a run with no workload.
std::string format_totals(const Run& run, Style style);

/// The same for a first screen, which shows less of each workload the more there are.
ScreenPart totals_part(const Run& run, Style style);

}  // namespace gemmscope
