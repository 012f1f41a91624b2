#pragma once

// Which row to use, and why. The pointers point into the rows that were given.

#include <optional>
#include <span>
#include <vector>

#include "analysis/roofline.hpp"
#include "core/result.hpp"

namespace gemmscope {

/// Every time and energy behind these figures includes the row's cast.
struct Verdict {
  Goal goal =
      Goal::time;  ///< Energy only if it was asked for, and known for all within the budget.
  const Result* choice = nullptr;  ///< The best timed row within the budget, if there is one.
  /// A row of another precision or unit that does as well, within noise: the baseline if it does.
  const Result* tied_with = nullptr;
  /// A row that the verdict rests on and that is not steady, which makes the verdict unreliable.
  const Result* unsteady = nullptr;
  const Result* most_accurate = nullptr;  ///< Of all timed rows, within the budget or not.
  std::optional<double> speedup;          ///< Over the baseline.
  std::optional<double> energy_gain;      ///< The baseline's joules over the choice's.
  std::optional<Roofline> roofline;
  /// The factors of `speedup`, if the `simt` row of the chosen precision is there to split it.
  std::optional<double> type_gain;
  std::optional<double> tensor_gain;
};

/// For the rows of one case and size. A row with no `rel_error` meets no budget.
Verdict verdict_of(std::span<const Result> group, const Peaks& peaks, double budget,
                   Goal goal = Goal::time);

/// The same on the run's own terms. Under Run::budget_top1, an "mlp" row's error is the accuracy
/// that it loses, and one with no predictions meets no budget.
Verdict verdict_of(std::span<const Result> group, const Run& run);

/// One kernel at neighbouring batches, where the change in time is out of all proportion: it grows
/// much faster than the batch, or it falls. Both rows are steady.
struct Cliff {
  const Result* smaller = nullptr;
  const Result* larger = nullptr;
};

std::vector<Cliff> cliffs_of(std::span<const Result> rows);

}  // namespace gemmscope
