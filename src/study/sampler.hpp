#pragma once

// The one timing path: Google Benchmark repeats and interleaves the rows' bursts.

#include <span>

#include "core/result.hpp"
#include "study/bursts.hpp"

namespace gemmscope {

struct Contender {
  Result* row = nullptr;
  const Recording* recording = nullptr;
};

/// Gives each row its samples, clock, throttle reasons and, if sustained, heat. After
/// os::interrupted() they are not to be used.
void take_samples(Device& device, std::span<const Contender> contenders, const Timing& timing);

}  // namespace gemmscope
