#pragma once

// The one trial loop: check each row, time them in turns, check them again, and meter them.

#include <vector>

#include "measure/session.hpp"

namespace gemmscope {

/// Returns the trial's rows. Throws Interrupted or DeviceError.
std::vector<Row> run_trial(Session& session, const Trial& trial, bool meters_energy);

}  // namespace gemmscope
