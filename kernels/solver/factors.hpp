#pragma once

#include "core/ops/solver_ops.hpp"

namespace gemmscope::gpu {

/// As SolverOps::make_factor, below f64 and in it.
std::unique_ptr<Factor> make_narrow_factor(Type type, std::int64_t n, std::int64_t count,
                                           Device& device);
std::unique_ptr<Factor> make_cusolver_factor(std::int64_t n, Device& device);

}  // namespace gemmscope::gpu
