#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "core/shape.hpp"

namespace gemmscope::cuda {

/// Device::dot_int8, into device memory. `x` and `w` are aligned to 4 bytes.
void dot_int8(std::int32_t* sums, const void* x, const void* w, const Shape& shape,
              cudaStream_t stream);

}  // namespace gemmscope::cuda
