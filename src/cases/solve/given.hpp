#pragma once

// The user's system, from and to .npy files.

#include <cstdint>
#include <filesystem>
#include <vector>

#include "cases/solve/vectors.hpp"
#include "io/tensors/npy.hpp"

namespace gemmscope {

struct GivenSystem {
  std::int64_t n = 0;
  Vector a;
  bool mirrored = true;  ///< See SystemMatrix.
  Vector b;              ///< One right-hand side after the other.
  std::vector<std::int64_t> rhs_shape;

  [[nodiscard]] std::int64_t count() const { return std::ssize(b) / n; }
  /// Solutions that lie as `b` does, in the shape of the user's right-hand sides.
  [[nodiscard]] NpyArray shaped(const Vector& x) const;
};

/// The matrix is [n, n], and the right-hand sides [n] or [n, count]. Throws InputError, which names
/// the file, unless all is finite and the matrix is symmetric up to rounding.
GivenSystem read_system(const std::filesystem::path& matrix, const std::filesystem::path& rhs);

}  // namespace gemmscope
