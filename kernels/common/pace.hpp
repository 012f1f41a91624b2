#pragma once

// How fast a block may stream its share of an operand from DRAM.

#include "kernels/common/cost.hpp"

namespace gemmscope::gpu {

inline constexpr int kTicksPerNanosecond = 16;

/// The ticks that a step must take at least, or 0 if pacing would not pay. `peak` is the DRAM's, in
/// bytes a second.
int pace_of(const Extent& extent, const Tiling& tiling, const Schedule& schedule, double peak,
            double cache_bytes);

}  // namespace gemmscope::gpu
