#pragma once

// Loops that keep one part of one core as busy as it can be.

#include <cstddef>
#include <span>

#include "cpu/describe.hpp"

namespace gemmscope::cpu {

/// Multiplies in registers for some tens of microseconds, and returns the FLOPs that it did.
using MultiplyLoop = double (*)();

MultiplyLoop fp32_loop(Isa isa);
/// Null if `isa` has no BF16 products.
MultiplyLoop bf16_loop(Isa isa);
/// Null if `isa` cannot add int8 products straight into 32 bits.
MultiplyLoop int8_loop(Isa isa);

/// Brings every cache line of `memory` to this core.
void read_lines(std::span<const std::byte> memory);

}  // namespace gemmscope::cpu
