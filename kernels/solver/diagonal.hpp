#pragma once

#include "core/device.hpp"

namespace gemmscope::gpu {

/// A square on the diagonal, whose side is a multiple of 64.
struct DiagonalBlock {
  float* data = nullptr;  ///< Dense. Its lower triangle is read, and all of it is overwritten.
  int side = 0;
  /// For the inverse of its Cholesky factor, and for that inverse's transpose. Each is zero in its
  /// other triangle beforehand.
  float* lower = nullptr;
  float* upper = nullptr;
  int pitch = 0;  ///< Of those two.
  int first_row = 0;
  int* failed_row = nullptr;  ///< If negative, gets the first row whose pivot is not above 0.
};

void invert_factor(const DiagonalBlock& block, Stream stream);

}  // namespace gemmscope::gpu
