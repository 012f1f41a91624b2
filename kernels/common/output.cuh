#pragma once

// The epilogue: bias, ReLU, rounding, and stores that stay inside Y.

#include "kernels/common/element.cuh"
#include "kernels/common/job.hpp"

namespace gemmscope::gpu {

__device__ inline float bias_of(const Output& output, int n) {
  return output.bias != nullptr && n < output.n ? __ldg(output.bias + n) : 0.0F;
}

/// Not fmaxf, which would turn a NaN into 0 and hide it from the check.
__device__ inline float activate(const Output& output, float value) {
  return output.relu && value < 0 ? 0.0F : value;
}

template <typename Element>
__device__ void store(const Output& output, int m, int n, float sum) {
  if (m >= output.m || n >= output.n) return;
  const float value = activate(output, sum + bias_of(output, n));
  const std::size_t at = static_cast<std::size_t>(m) * output.n + n;
  if (output.fp32) {
    static_cast<float*>(output.y)[at] = value;
  } else {
    static_cast<Element*>(output.y)[at] = value;
  }
}

/// Stores the product of row `a` of A and row `b` of B.
template <typename Element>
__device__ void store(const Job& job, int a, int b, float sum) {
  store<Element>(job.output, job.w_first ? b : a, job.w_first ? a : b, sum);
}

/// Stores `kCount` neighbours in a row, from a multiple of `kCount` on, in one access if Y's rows
/// are aligned to that.
template <typename Element, int kCount>
__device__ void store_run(const Output& output, int m, int n, const float* sums) {
  static_assert(kCount == 2 || kCount == 4);
  if (output.n % kCount != 0) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) store<Element>(output, m, n + i, sums[i]);
    return;
  }
  if (m >= output.m || n >= output.n) return;
  struct alignas(kCount * sizeof(float)) Wide {
    float values[kCount];
  } wide;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    wide.values[i] = activate(output, sums[i] + bias_of(output, n + i));
  }
  const std::size_t at = (static_cast<std::size_t>(m) * output.n + n) / kCount;
  if constexpr (sizeof(Element) == 2) {
    if (!output.fp32) {
      struct alignas(kCount * sizeof(Element)) Narrow {
        unsigned pairs[kCount / 2];
      } narrow;
#pragma unroll
      for (int i = 0; i < kCount / 2; ++i) {
        narrow.pairs[i] = pack<Element>(wide.values[2 * i], wide.values[2 * i + 1]);
      }
      static_cast<Narrow*>(output.y)[at] = narrow;
      return;
    }
  }
  static_cast<Wide*>(output.y)[at] = wide;
}

}  // namespace gemmscope::gpu
