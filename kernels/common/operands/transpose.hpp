#pragma once

#include <cstdint>

#include "core/device.hpp"

namespace gemmscope::gpu {

/// A dense FP32 matrix, to be rounded to f32, f16 or bf16 and stored both ways round.
struct BothWays {
  /// May be wider than what is stored in it only if that is a multiple of 64 wide, or if zeros may
  /// follow it up to that multiple.
  struct Target {
    void* data = nullptr;  ///< Null if it is not wanted.
    std::int64_t width = 0;
  };

  const float* from = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  float factor = 1;
  Type type = Type::f32;
  Target plain;
  Target transposed;
};

void store_both_ways(const BothWays& matrix, Stream stream);

}  // namespace gemmscope::gpu
