#pragma once

// The one timing path: Google Benchmark repeats and interleaves the rows' bursts.

#include <span>

#include "core/results/run.hpp"
#include "measure/bursts.hpp"

namespace gemmscope {

struct TimedRow {
  Row* row = nullptr;
  const Recording* recording = nullptr;
};

/// Gives each row its samples, clock, throttle reasons and, if sustained, heat. After
/// os::interrupted() they are not to be used.
void take_samples(Device& device, std::span<const TimedRow> rows, const Timing& timing);

}  // namespace gemmscope
