#pragma once

#include "core/ops/solver_ops.hpp"

namespace gemmscope::gpu {

MirroredProduct prepare_mirrored(std::int64_t n, Device& device);

}  // namespace gemmscope::gpu
