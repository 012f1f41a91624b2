#pragma once

#include "core/kernel.hpp"

namespace gemmscope {

/// Solves `problem`, which is in int8, with `sums`: a bare product of an unsigned X, in int32.
Config signed_int8(Config sums, const Problem& problem, Device& device);

}  // namespace gemmscope
