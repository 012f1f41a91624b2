#pragma once

#include <cstddef>
#include <string>

#include "analysis/totals.hpp"
#include "report/render/fit.hpp"

namespace gemmscope {

/// A workload's time in each precision. The last columns hold its cost.
Table totals_table(const Totals& all);
Paragraph totals_key();

/// The `most` GEMMs that take longest in the leading total.
Table shares_table(const Totals& all, std::size_t most, const Run& run);

/// For each workload: its time in each precision, and the GEMMs that take most of it. Then where
/// padding helped. Empty for a run with no workload.
std::string format_totals(const Run& run, Style style);

/// The same for a first screen, which shows less of each workload the more there are.
ScreenPart totals_part(const Run& run);

}  // namespace gemmscope
