#pragma once

#include <string>

#include "analysis/cases/predictions.hpp"
#include "report/document/document.hpp"

namespace gemmscope {

/// "28.25%". One image of 8000 shows.
std::string format_share(double percent);
/// "0.25", or "-0.10" for a gain.
std::string format_points(double points);

/// ", top-1 28.25% (0.25 points below FP32)", or nothing.
std::string top1_phrase(Figure top1_pct, Figure lost);
/// Of the FP32 reference. Empty if no row has predictions.
std::string reference_sentence(const Run& run);

/// A line for each precision and kernel that has predictions.
Table predictions_table(const Run& run);
/// Empty if there is none.
Section predictions_section(const Run& run);

}  // namespace gemmscope
