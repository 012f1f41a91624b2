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

/// Gives each row its samples, clock, throttle reasons and, if sustained, its thermal trace.
void take_samples(Device& device, std::span<const TimedRow> rows, const Timing& timing);

}  // namespace gemmscope
