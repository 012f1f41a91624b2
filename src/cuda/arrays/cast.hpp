#pragma once

// Conversions whose time is reported, and which must therefore run at the speed of memory. Either
// side may be mapped host memory. `type` is not FP64, and pointers are aligned to kCastAlignment.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "core/host_transfers.hpp"

namespace gemmscope::cuda {

inline constexpr std::size_t kCastAlignment = 32;

/// Rounds to nearest, ties to even. May work in place if the sizes are equal.
void cast(void* to, Type type, const float* from, std::size_t count, cudaStream_t stream);

void normalize(void* to, Type type, const std::uint8_t* pixels, std::size_t count,
               Normalization normalization, cudaStream_t stream);

}  // namespace gemmscope::cuda
