#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "analysis/cases/predictions.hpp"
#include "report/style.hpp"

namespace gemmscope {

inline constexpr std::string_view kPredictionsKey =
    "The interval is Wilson's, at 95%. Lost: points of top-1 accuracy below FP32's. Agrees: "
    "predictions equal to FP32's. MSE: of the logits, against FP32's.";

/// "28.25%". One image of 8000 shows.
std::string format_share(double percent);
/// "27.3 to 29.2%".
std::string format_interval(const Accuracy& accuracy);
/// "0.25", or "-0.10" for a gain.
std::string format_points(std::optional<double> points);

/// "top-1 28.25% (0.25 points below FP32)".
std::string top1_phrase(double top1_pct, std::optional<double> lost);
/// What a verdict accepts, from "within" on.
std::string budget_phrase(const Run& run, bool by_top1);
/// Of the FP32 reference. Empty if no row has predictions.
std::string reference_sentence(const Run& run);

/// A line for each precision and kernel. Empty if no row has predictions.
std::string format_predictions(const Run& run, Style style);

}  // namespace gemmscope
