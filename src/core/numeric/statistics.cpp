#include "core/numeric/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace gemmscope {

double quantile(std::span<const double> values, double share) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const double place = share * static_cast<double>(sorted.size() - 1);
  return std::lerp(sorted.at(static_cast<std::size_t>(std::floor(place))),
                   sorted.at(static_cast<std::size_t>(std::ceil(place))),
                   place - std::floor(place));
}

double median(std::span<const double> values) { return quantile(values, 0.5); }

}  // namespace gemmscope
