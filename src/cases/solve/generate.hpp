#pragma once

// Seeded systems, made on the device in O(n²) steps.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "cases/solve/array.hpp"
#include "cases/solve/vectors.hpp"
#include "core/ops/solver_ops.hpp"

namespace gemmscope {

/// How the eigenvalues fall from 1 to 1 / condition.
enum class Spectrum : std::uint8_t {
  arithmetic,  ///< In equal steps.
  geometric,   ///< In equal ratios.
  clustered,   ///< A tenth are 1, and the rest 1 / condition.
};

std::string_view name_of(Spectrum spectrum);
/// Throws InputError, listing the known names, if there is no such spectrum.
Spectrum spectrum_named(std::string_view name);

/// From the largest down.
Vector eigenvalues(Spectrum spectrum, std::int64_t n, double condition);

/// A Gaussian process's points, in units of the kernel's length, and what it should predict.
struct Regression {
  Vector points;
  Vector test_points;
  Vector test_values;  ///< Without noise.

  /// The RMS error of the posterior mean, whose weights solve the system.
  [[nodiscard]] double prediction_error(std::span<const double> weights) const;
};

inline constexpr double kRegressionNoise = 0.1;

struct System {
  std::int64_t n = 0;
  Doubles a;
  Vector b;      ///< The right-hand sides, one after the other.
  Vector truth;  ///< What they were made from; empty if unknown.
  std::optional<Regression> regression;

  [[nodiscard]] SystemMatrix matrix() const { return {.data = a.data(), .n = n}; }
  [[nodiscard]] std::int64_t count() const { return std::ssize(b) / n; }
};

/// A dense matrix with these eigenvalues, and `count` right-hand sides.
System spectral_system(Device& device, Vector spectrum, std::int64_t count, std::uint64_t seed);

/// Noisy values of a smooth function at n points of the unit cube, and their covariance.
System regression_system(Device& device, std::int64_t n, std::uint64_t seed);

}  // namespace gemmscope
