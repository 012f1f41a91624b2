#pragma once

// What a precision does to a trained network's predictions.

#include <cstdint>
#include <optional>
#include <vector>

#include "core/results/run.hpp"

namespace gemmscope {

struct Accuracy {
  double top1_pct = 0;
  double low_pct = 0;  ///< Wilson's 95% confidence interval.
  double high_pct = 0;
};

/// `images` is not 0.
Accuracy accuracy_of(std::int64_t correct, std::int64_t images);

struct Scores : Accuracy {
  double agree_pct = 0;
  std::optional<double> lost;  ///< Points of top-1 accuracy below FP32's; negative for a gain.
};

/// How many images are behind the row's predictions; 0 if it has none.
std::int64_t test_images(const Row& row);

/// Empty for a row without predictions.
std::optional<Scores> scores_of(const Row& row, const Run& run);

/// Empty if no row has predictions.
std::optional<Accuracy> reference_accuracy(const Run& run);

/// The first row with predictions of each precision and kernel, since all batches share them.
std::vector<const Row*> scored_rows(const Run& run);

/// Whether the verdict on the row's group goes by Run::budget_top1, and not by Run::budget.
bool is_judged_by_top1(const Row& row, const Run& run);

}  // namespace gemmscope
