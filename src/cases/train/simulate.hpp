#pragma once

// Simulated quantization: values go to 8 or 4 bits and back, under the scales that the study gives
// that format by default.

#include "core/ops/step_ops.hpp"

namespace gemmscope {

/// A dense matrix in device memory, of f32, f16 or bf16.
struct Array {
  void* data = nullptr;
  Type type = Type::f32;
};

/// Writes to `to` the values that `format` keeps of FP32 weights.
Work simulate_weights(Device& device, const Precision& format, const float* from, Array to,
                      std::int64_t rows, std::int64_t columns);

/// The same for `count` activations in int8, under one scale and zero point. The batch stands in
/// for the images that a study calibrates on. `from` may be `to`.
Work simulate_activations(Device& device, const void* from, Array to, std::int64_t count);

}  // namespace gemmscope
