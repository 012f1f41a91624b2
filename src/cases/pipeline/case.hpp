#pragma once

// The rows of host-to-host inference at one batch and in one precision.

#include <span>
#include <vector>

#include "measure/trial.hpp"

namespace gemmscope {

/// As run_trial. The rows use the kernel of the fastest matching "mlp" row of `earlier`; if there
/// is none, the trial's kernels are first raced for that place.
std::vector<Outcome> run_pipeline(Lab& lab, const Group& group, const Trial& trial,
                                  const Inputs& inputs, const Reference& original,
                                  std::span<const Row> earlier);

}  // namespace gemmscope
