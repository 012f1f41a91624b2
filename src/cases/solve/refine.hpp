#pragma once

// Conjugate gradients in FP64, preconditioned with a Cholesky factor, for all right-hand sides at
// once.
//
// A shift or rounding can give an indefinite matrix a factor, and the user's right-hand sides need
// not touch the part that is wrong. So a random one, the probe, is solved beside them. While every
// curvature is positive, CG cannot shrink a residual's component along a direction of negative
// curvature; so either that shows, or the probe never converges.

#include <cstdint>
#include <span>

#include "cases/solve/scaled.hpp"

namespace gemmscope {

/// How an attempt in one precision ended.
enum class Ending : std::uint8_t {
  solved,
  bad_pivot,
  stalled,     ///< Going on would cost more than stepping up.
  indefinite,  ///< CG met a curvature that is not positive.
  singular,    ///< The matrix is within the error of the solve from a singular one.
};

struct Refined {
  Ending ending = Ending::solved;
  std::int64_t iterations = 0;
  double backward_error = 0;  ///< The worst right-hand side's, from its true residual.
  double condition = 0;       ///< Of the scaled matrix, roughly, as the probe shows it.
};

/// The vectors of one right-hand side, in the scaled system.
struct SideVectors {
  Vector c, y, r;
  Vector z, p, q;        ///< The preconditioned residual, the direction, and its image.
  int exponent = 0;      ///< From ScaledMatrix::scale_rhs.
  double curvature = 0;  ///< p · q, or 0 before the first step.
  double error = 0;
  double gap = 0;  ///< How many times too large the residual is.
};

/// Its memory serves one solve after another.
class Refiner {
 public:
  Refiner(std::int64_t n, std::int64_t count);

  /// Starts from zero, and sets `x` if it ends as solved. `last` says that the factor is FP64's.
  Refined run(ScaledMatrix& matrix, Factor& factor, bool last, std::span<const double> b,
              std::span<double> x);

 private:
  std::vector<SideVectors> columns_;  ///< The probe is the last.
};

}  // namespace gemmscope
