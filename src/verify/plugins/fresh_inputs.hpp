#pragma once

// Shows a kernel that remembers its results, by inputs that it has never seen.

#include "verify/operands/pool.hpp"

namespace gemmscope {

/// `once` computes the pool's one plain layer on its first set. One element of X or of W changes at
/// a time, which a key made of a few samples misses: Y must follow. A key made of all the input
/// does notice, and then the call must be as quick as one that repeats it. Leaves the inputs as
/// they should be.
Fault check_on_fresh_inputs(OperandPool& pool, const Burst& once);

}  // namespace gemmscope
