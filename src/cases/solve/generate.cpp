#include "cases/solve/generate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <numbers>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

constexpr std::array<std::string_view, 3> kSpectra{"arithmetic", "geometric", "clustered"};

constexpr std::size_t kDimensions = MaternFormula::kDimensions;
constexpr double kKernelLength = 0.25;
constexpr std::size_t kTestPoints = 1000;

/// std::shuffle differs from one standard library to the next.
template <typename Number>
void shuffle(std::vector<Number>& values, std::uint64_t key) {
  for (std::size_t i = 1; i < values.size(); ++i) {
    std::swap(values[i], values[split_mix(key, i) % (i + 1)]);
  }
}

/// SpectralFormula's cosines and sines. Terms k and n − k share their angle, and so do the sums d
/// and n − d, which leaves n² / 4 steps.
std::pair<Vector, Vector> fourier_sums(const Vector& spectrum) {
  const std::size_t n = spectrum.size();
  const auto size = static_cast<double>(n);
  using Pair = std::pair<double, double>;
  std::vector<Pair> circle(n);
  std::vector<Pair> terms(n / 2 + 1);
  for (std::size_t k = 0; k < n; ++k) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(k) / size;
    circle[k] = {std::cos(angle), std::sin(angle)};
    Pair& term = terms[std::min(k, n - k)];
    term.first += spectrum[k];
    term.second += 2 * k < n ? spectrum[k] : -spectrum[k];
  }
  Vector cosines(n);
  Vector sines(n);
  for_each_vector(terms.size(), terms.size(), [&](std::size_t d) {
    double cosine = 0;
    double sine = 0;
    std::size_t turn = 0;
    for (const auto& [even, odd] : terms) {
      cosine += even * circle[turn].first;
      sine += odd * circle[turn].second;
      turn = turn + d < n ? turn + d : turn + d - n;
    }
    cosines[d] = cosines[(n - d) % n] = cosine / size;
    sines[(n - d) % n] = -sine / size;
    sines[d] = sine / size;
  });
  return {std::move(cosines), std::move(sines)};
}

Vector random_points(std::size_t count, std::uint64_t key) {
  Vector points = random_vector(count * kDimensions, key);
  for (double& x : points) x = (x + 1) / 2 / kKernelLength;
  return points;
}

Vector smooth_function(const Vector& points) {
  constexpr double kTurn = 2 * std::numbers::pi * kKernelLength;
  Vector values(points.size() / kDimensions);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double* p = &points[i * kDimensions];
    values[i] = std::sin(kTurn * p[0]) * std::cos(kTurn * p[1]) + std::sin(kTurn * p[2]);
  }
  return values;
}

}  // namespace

std::string_view name_of(Spectrum spectrum) {
  return kSpectra.at(static_cast<std::size_t>(spectrum));
}

Spectrum spectrum_named(std::string_view name) {
  const auto* found = std::ranges::find(kSpectra, name);
  if (found != kSpectra.end()) return static_cast<Spectrum>(found - kSpectra.begin());
  throw InputError(
      fmt::format("unknown spectrum '{}': choose from {}", name, fmt::join(kSpectra, ", ")));
}

Vector eigenvalues(Spectrum spectrum, std::int64_t n, double condition) {
  Vector values(n, 1.0);
  for (std::int64_t k = 1; k < n; ++k) {
    const double share = static_cast<double>(k) / static_cast<double>(n - 1);
    if (spectrum == Spectrum::arithmetic) values[k] = (1 - share) + share / condition;
    if (spectrum == Spectrum::geometric) values[k] = std::pow(condition, -share);
    if (spectrum == Spectrum::clustered && 10 * k >= n) values[k] = 1 / condition;
  }
  return values;
}

System spectral_system(Device& device, Vector spectrum, std::int64_t count, std::uint64_t seed) {
  const SolverOps& ops = solver_ops(device.info().backend);
  const std::size_t n = spectrum.size();
  System system{.n = std::ssize(spectrum),
                .a = Doubles(device, n * n),
                .truth = random_vector(n * count, split_mix(seed, 0))};

  shuffle(spectrum, split_mix(seed, 1));
  const auto [host_cosines, host_sines] = fourier_sums(spectrum);
  std::vector<std::int32_t> order(n);
  std::iota(order.begin(), order.end(), 0);
  shuffle(order, split_mix(seed, 2));
  Vector host_signs = random_vector(n, split_mix(seed, 3));
  for (double& sign : host_signs) sign = std::copysign(1, sign);

  const Doubles cosines(device, host_cosines);
  const Doubles sines(device, host_sines);
  const DeviceArray<std::int32_t> places(device, order);
  const Doubles signs(device, host_signs);
  ops.fill_spectral({system.n, cosines.data(), sines.data(), places.data(), signs.data()},
                    system.a.data(), device);

  const Doubles x(device, system.truth);
  const Doubles b(device, system.truth.size());
  ops.multiply(system.matrix(), x.data(), b.data(), count, device);
  system.b = b.values();
  return system;
}

System regression_system(Device& device, std::int64_t n, std::uint64_t seed) {
  System system{.n = n, .a = Doubles(device, static_cast<std::size_t>(n * n))};
  Regression regression{.points = random_points(n, split_mix(seed, 0)),
                        .test_points = random_points(kTestPoints, split_mix(seed, 1))};
  regression.test_values = smooth_function(regression.test_points);

  system.b = smooth_function(regression.points);
  const Vector radii = random_vector(n, split_mix(seed, 2));
  const Vector angles = random_vector(n, split_mix(seed, 3));
  for (std::int64_t i = 0; i < n; ++i) {
    system.b[i] += kRegressionNoise * std::sqrt(-2 * std::log((1 - radii[i]) / 2)) *
                   std::cos(std::numbers::pi * angles[i]);
  }

  const Doubles points(device, regression.points);
  solver_ops(device.info().backend)
      .fill_matern({n, points.data(), kRegressionNoise * kRegressionNoise}, system.a.data(),
                   device);
  device.synchronize();
  system.regression = std::move(regression);
  return system;
}

double Regression::prediction_error(std::span<const double> weights) const {
  Vector misses = test_values;
  for_each_vector(misses.size(), weights.size(), [&](std::size_t t) {
    double mean = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      mean += weights[i] *
              MaternFormula::between(&test_points[t * kDimensions], &points[i * kDimensions]);
    }
    misses[t] -= mean;
  });
  return std::sqrt(dot(misses, misses) / static_cast<double>(misses.size()));
}

}  // namespace gemmscope
