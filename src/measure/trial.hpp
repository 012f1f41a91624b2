#pragma once

// One problem from start to finish: choose, verify, time, and verify again.

#include <limits>
#include <vector>

#include "measure/case.hpp"
#include "verify/reference.hpp"
#include "measure/sampler.hpp"
#include "cases/gemm/study.hpp"
#include "cases/gemm/tune_cache.hpp"

namespace gemmscope {

/// What lasts from one trial of a study to the next.
struct Lab {
  Device* device = nullptr;
  const Plan* plan = nullptr;
  Peaks peaks;
  Warn warn;
  TuneCache* cache = nullptr;  ///< Null unless tuning.
  bool meters_energy = false;
  RangeWarnings loss_warnings;
  /// Device::now() when timing last ended. A device that has idled since needs a longer warm-up.
  double last_busy = -std::numeric_limits<double>::infinity();
};

/// Gives the row the errors of `y`, which has `n` columns.
void note_errors(Row& row, const Output& y, std::int64_t n, const Reference& original,
                 const Reference& rounded);

/// Warms the device up, and takes the rows' samples.
void time_rows(Lab& lab, std::span<const TimedRow> rows);

/// Empty if the lab meters no energy, or if its counter fails, which gets a warning.
std::optional<Energy> energy_of(const Lab& lab, const Burst& burst, int calls);

/// `original` is the answer on `inputs` as they are, unrounded.
std::vector<Outcome> run_trial(Lab& lab, const Group& group, const Trial& trial,
                               const Inputs& inputs, const Reference& original);

}  // namespace gemmscope
