#pragma once

namespace gemmscope::cuda {

/// To nearest with ties to even, which cvt has only from compute capability 9.0 on.
__device__ inline float round_to_tf32(float value) {
  if (isnan(value)) return value;
  const unsigned bits = __float_as_uint(value);
  return __uint_as_float((bits + 0xFFFU + ((bits >> 13U) & 1U)) & ~0x1FFFU);
}

}  // namespace gemmscope::cuda
