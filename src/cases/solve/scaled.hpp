#pragma once

// A system whose diagonal and right-hand sides are near 1, whatever the range of the one given.
// Every scale is a power of two, so nothing is rounded.

#include <span>

#include "cases/solve/array.hpp"
#include "cases/solve/vectors.hpp"
#include "core/ops/solver_ops.hpp"

namespace gemmscope {

/// S · A · S, with its diagonal in [1, 4). Its memory serves one matrix after another.
class ScaledMatrix {
 public:
  /// For at most `count` vectors at once, and at least two.
  ScaledMatrix(Device& device, std::int64_t n, std::int64_t count);

  /// Chooses S and finds the norms. Throws InputError if the diagonal is not positive.
  void survey(const SystemMatrix& a);

  [[nodiscard]] std::size_t n() const { return scale_.size(); }
  [[nodiscard]] const double* device_scale() const { return device_scale_.data(); }
  /// ‖S · A · S‖∞
  [[nodiscard]] double norm() const { return norm_; }
  [[nodiscard]] std::size_t bytes() const {
    return device_scale_.bytes() + in_.bytes() + out_.bytes() + mirrored_.bytes;
  }

  /// Sets c = S · b / 2ᵉ, with its largest element in [1, 2), and returns e.
  [[nodiscard]] int scale_rhs(std::span<const double> b, std::span<double> c) const;
  /// Sets x = S · y · 2ᵉ. Throws InputError if FP64 cannot hold that.
  void unscale(std::span<const double> y, int exponent, std::span<double> x) const;
  /// ‖b − A · x‖∞ / (‖A‖∞ · ‖x‖∞ + ‖b‖∞), from the scaled system's residual, solution and c.
  [[nodiscard]] double backward_error(const Vector& r, const Vector& y, const Vector& c) const;

  /// A vector and the place for its image.
  struct Pair {
    const Vector* from = nullptr;
    Vector* to = nullptr;
  };

  // Each makes one trip to the device, for all the pairs.
  void multiply(std::span<const Pair> pairs);
  /// Each image comes out times some power of two.
  void precondition(Factor& factor, std::span<const Pair> pairs);

 private:
  std::span<double> staged(std::size_t first, std::size_t count = 1);
  /// Starts to copy the first `count` staged vectors to `in_`. The next download waits for that.
  void send(std::size_t count);
  /// Replaces the first `count` staged vectors by their products with A or |A|.
  void multiply_staged(std::size_t count, bool magnitudes);

  Device* device_;
  const SolverOps* ops_;
  SystemMatrix a_;
  Vector scale_, inverse_;
  Doubles device_scale_, in_, out_;
  Buffer staging_;  ///< On the host, and pinned for a GPU.
  MirroredProduct mirrored_;
  double norm_ = 0;
  long double given_norm_ = 0;  ///< ‖A‖∞, which may be past FP64's range.
};

}  // namespace gemmscope
