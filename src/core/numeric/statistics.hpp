#pragma once

#include <span>

namespace gemmscope {

/// The value below which `share` (0 to 1) of the values lie, interpolated. Needs one value or more.
double quantile(std::span<const double> values, double share);

double median(std::span<const double> values);

}  // namespace gemmscope
