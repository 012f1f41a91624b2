#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "study/tolerance.hpp"

namespace gemmscope {

/// The FP64 values of an output where chosen rows cross chosen columns.
struct Fp64Sample {
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
  std::vector<double> values;  ///< By row.
};

/// Why a result is wrong; empty if it is right.
using Fault = std::optional<std::string>;

/// Both hold `y`, the output of `problem`, to `tolerance`: in each element and in the norm.
Fault compare(std::span<const float> y, std::span<const float> expected, const Problem& problem,
              const Tolerance& tolerance);
Fault compare(std::span<const float> y, const Fp64Sample& expected, const Problem& problem,
              const Tolerance& tolerance);

/// ‖y − expected‖ / ‖expected‖ over the sample, where `y` has `n` columns. If all that is expected
/// is zero, the root-mean-square error.
double relative_error(std::span<const float> y, std::int64_t n, const Fp64Sample& expected);

double mean_squared_error(std::span<const float> y, std::span<const float> expected);

}  // namespace gemmscope
