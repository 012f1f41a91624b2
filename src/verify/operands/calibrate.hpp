#pragma once

// The range of each layer's X, from data that is seen before the run.

#include <optional>
#include <span>
#include <vector>

#include "core/kernel.hpp"
#include "verify/operands/inputs.hpp"

namespace gemmscope {

/// Whether the problem's X has a scale that is fixed beforehand.
bool needs_calibration(const Problem& problem);

/// The size that `percentile` of the values which are not zero do not exceed. 0 if there are none.
float size_at_percentile(std::vector<float> values, double percentile);

/// Calibrates each layer of `inputs` on what it is given when `sample` is the first one's X.
void calibrate(Device& device, std::span<const Kernel* const> vendors, Inputs& inputs,
               const Matrix& sample, std::optional<double> percentile);

}  // namespace gemmscope
