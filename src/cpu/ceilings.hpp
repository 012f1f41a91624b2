#pragma once

#include "core/device.hpp"
#include "cpu/describe.hpp"

namespace gemmscope::cpu {

/// The rates of the multipliers of `isa` and of DRAM, with all of the device's threads at work.
Peaks measure_ceilings(Device& device, Isa isa);

}  // namespace gemmscope::cpu
