#pragma once

// One problem from start to finish: choose, verify, time, and verify again.

#include <limits>
#include <vector>

#include "study/reference.hpp"
#include "study/study.hpp"
#include "study/tune_cache.hpp"

namespace gemmscope {

/// What lasts from one trial of a study to the next.
struct Lab {
  Device* device = nullptr;
  const Plan* plan = nullptr;
  Peaks peaks;
  Warn warn;
  TuneCache* cache = nullptr;  ///< Null unless tuning.
  /// Device::now() when timing last ended. A device that has idled since needs a longer warm-up.
  double last_busy = -std::numeric_limits<double>::infinity();
};

struct Outcome {
  Result row;
  std::vector<float> logits;  ///< Only if the plan keeps them.
};

/// The trial's rows before anything is known of them: skipped, with no reason yet.
std::vector<Outcome> blank_outcomes(const Group& group, const Trial& trial);

/// `original` is the answer on `inputs` as they are, unrounded.
std::vector<Outcome> run_trial(Lab& lab, const Group& group, const Trial& trial,
                               const Inputs& inputs, const Reference& original);

}  // namespace gemmscope
