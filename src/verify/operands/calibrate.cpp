#include "verify/operands/calibrate.hpp"

#include <algorithm>
#include <cmath>

#include "verify/reference.hpp"

namespace gemmscope {
namespace {

Calibration of_matrix(Device& device, const Matrix& x, std::optional<double> percentile) {
  const Interval range = x.profile.range;
  if (!percentile) return {range, x.profile.integers};
  constexpr std::size_t kMostValues = std::size_t{1} << 24;
  const std::size_t count = std::min(elements(x.rows(), x.columns), kMostValues);
  const float size = size_at_percentile(download_floats(device, x.data, count), *percentile);
  return {{std::max(range.low, -size), std::min(range.high, size)}, x.profile.integers};
}

}  // namespace

bool needs_calibration(const Problem& problem) {
  return problem.precision->scales_x() && !problem.precision->microscaled &&
         !problem.has_row_scales();
}

float size_at_percentile(std::vector<float> values, double percentile) {
  // Half of what leaves a ReLU is zero, which needs no range.
  std::erase_if(values, [](float value) { return value == 0 || std::isnan(value); });
  if (values.empty()) return 0;
  const auto count = static_cast<double>(values.size());
  const double rank = std::clamp(std::ceil(count * percentile / 100), 1.0, count);
  const auto last = values.begin() + static_cast<std::ptrdiff_t>(rank - 1);
  std::ranges::nth_element(values, last, {}, [](float value) { return std::abs(value); });
  return std::abs(*last);
}

void calibrate(Device& device, std::span<const Kernel* const> vendors, Inputs& inputs,
               const Matrix& sample, std::optional<double> percentile) {
  inputs.layers.front().calibration = of_matrix(device, sample, percentile);
  if (inputs.layers.size() == 1) return;
  const Matrix hidden = hidden_activations(device, vendors, {sample, inputs.layers});
  inputs.layers.back().calibration = of_matrix(device, hidden, percentile);
}

}  // namespace gemmscope
