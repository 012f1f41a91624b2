#pragma once

// How far a right result may be from the exact one. docs/measurement.md derives the constants.

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "core/problem.hpp"
#include "verify/operands/matrix.hpp"

namespace gemmscope {

/// The error allowed in one element.
struct Allowance {
  double firm = 0;     ///< What no right result exceeds: output rounding and one-sided drift.
  double noise = 0;    ///< The most root-mean-square error of the sum's own roundings.
  double carried = 0;  ///< The same for what an earlier layer's errors add.

  /// Rounding noise has long tails, since it grows with partial sums that themselves vary. What is
  /// carried is a sum of many errors, and so is close to normal.
  static constexpr double kNoiseTail = 16;
  static constexpr double kCarriedTail = 6;
  [[nodiscard]] double worst() const {
    return firm + (kNoiseTail * noise) + (kCarriedTail * carried);
  }
};

class Tolerance {
 public:
  /// For `problem` summed on `unit`. With `against_fp32`, the expected values are themselves FP32
  /// sums, whose errors are allowed for as well.
  Tolerance(const Problem& problem, Unit unit, const Profile& x, const Profile& w,
            std::span<const float> bias, bool against_fp32);

  /// Allows for X being the output of a layer with tolerance `before`, read as `type`.
  void carry(const Tolerance& before, Type type);

  /// The operands are small integers, so only the last rounding may change a sum.
  [[nodiscard]] bool exact() const { return exact_; }

  /// Whether `got` is what an exact sum must become. The bias may be added before or after the sum
  /// is rounded, since a library with no epilogue can only do the latter.
  [[nodiscard]] bool is_exactly(double got, std::size_t column, double expected) const;

  [[nodiscard]] Allowance at(std::size_t row, std::size_t column, double expected) const {
    const RowOfX& x = rows_[row];
    const RowOfW& w = columns_[column];
    const double size = std::abs(expected);
    return {.firm = (x.rms * w.lean * drift_) + (size * roundoff_) + w.floor,
            .noise = ((x.rms * w.norm) + size) * noise_,
            .carried = x.error * (w.norm + (2 * w.lean))};
  }

 private:
  struct RowOfX {
    double rms = 0;
    double error = 0;  ///< Root mean square, in the row's own elements.
  };
  /// Times a row's rms, `norm` and `lean` give the two ways in which a partial sum grows.
  struct RowOfW {
    double norm = 0;   ///< As a random walk.
    double lean = 0;   ///< Steadily, where the weights are mostly of one sign.
    double floor = 0;  ///< Rounding that does not shrink with the result.
    float bias = 0;
  };

  std::vector<RowOfX> rows_;
  std::vector<RowOfW> columns_;
  double noise_ = 0;
  double drift_ = 0;
  double roundoff_ = 0;
  Type output_;
  double largest_x_ = 0;
  bool exact_ = false;
};

}  // namespace gemmscope
