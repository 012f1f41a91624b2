#pragma once

// How far two measurements of one thing can differ by chance. All figures are natural logarithms
// of ratios, so that twice and half are equally far; a small one is the same as a fraction.

#include <span>

#include "core/results/run.hpp"

namespace gemmscope {

/// A standard error that samples show, within their processes.
struct Uncertainty {
  double error = 0;
  double freedom = 0;  ///< Degrees of freedom of that estimate.
};

/// Whether the file says how the row's samples vary. If not, its Uncertainty is an assumed one.
bool has_spread(const Row& row);

/// Of the change from one timed row to the other.
Uncertainty uncertainty_of(const Row& base, const Row& next);

/// What Student's t exceeds with this chance, which is below a half.
double student_limit(double chance, double freedom);

/// What a sum of these changes exceeds with this chance, when the sum also has the standard
/// deviation `floor` between processes, which no samples of one process can show.
double noise_limit(std::span<const Uncertainty> changes, double floor, double chance);

/// The standard deviation that the middle half of the values implies, whatever the others are.
double robust_deviation(std::span<const double> values);

/// The standard deviation of the row's change between two processes, beyond what its samples show.
double floor_of(const Row& row, bool on_gpu);

}  // namespace gemmscope
