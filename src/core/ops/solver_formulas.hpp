#pragma once

// The generated matrices, an element at a time. Each is symmetric to the bit, and each formula is
// constexpr so that a GPU can call it too.

#include <cmath>
#include <cstdint>

namespace gemmscope {

/// H · Λ · H for the Hartley transform H, which is a Toeplitz plus a Hankel matrix, with its rows
/// and columns shuffled and given signs. Each array has n elements.
struct SpectralFormula {
  std::int64_t n = 0;
  const double* cosines = nullptr;       ///< [d] = mean over k of λ[k] · cos(2π · d · k / n)
  const double* sines = nullptr;         ///< The same with the sine.
  const std::int32_t* places = nullptr;  ///< A permutation.
  const double* signs = nullptr;

  constexpr double operator()(std::int64_t i, std::int64_t j) const {
    const std::int64_t p = places[i];
    const std::int64_t q = places[j];
    return signs[i] * signs[j] *
           (cosines[p < q ? q - p : p - q] + sines[p + q < n ? p + q : p + q - n]);
  }
};

/// The covariance of noisy values at n points, under the Matérn 3/2 kernel.
struct MaternFormula {
  static constexpr int kDimensions = 3;

  std::int64_t n = 0;
  const double* points = nullptr;  ///< [n, kDimensions], in units of the kernel's length.
  double noise_variance = 0;

  static constexpr double between(const double* p, const double* q) {
    double square = 0;
    for (int d = 0; d < kDimensions; ++d) square += (p[d] - q[d]) * (p[d] - q[d]);
    if (square == 0) return 1;
    const double reach = std::sqrt(3 * square);
    return (1 + reach) * std::exp(-reach);
  }

  constexpr double operator()(std::int64_t i, std::int64_t j) const {
    if (i == j) return 1 + noise_variance;
    return between(points + i * kDimensions, points + j * kDimensions);
  }
};

}  // namespace gemmscope
