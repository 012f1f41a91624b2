#pragma once

#include <cuda_runtime_api.h>

#include <optional>

#include "core/numeric/quantized.hpp"

namespace gemmscope::cuda {

/// Device::quantize, with one launch. Its time is reported, so it runs at the speed of memory.
void quantize(const Quantized& to, const void* from, Type from_type, std::optional<ScaleRule> fit,
              cudaStream_t stream);

}  // namespace gemmscope::cuda
