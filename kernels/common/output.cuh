#pragma once

// The epilogue: bias, ReLU, rounding, and stores that stay inside Y.

#include "kernels/common/element.cuh"
#include "kernels/common/job.hpp"

namespace gemmscope::gpu {

__device__ inline float bias_of(const Output& output, int n) {
  return output.bias != nullptr && n < output.n ? output.bias[n] : 0.0F;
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

/// `kCount` neighbouring columns of Y, from a multiple of `kCount` on. A row of them is stored in
/// one access if Y's rows are aligned to that.
template <typename Element, int kCount>
class Columns {
 public:
  __device__ Columns(const Output& output, int first) : output_(output), first_(first) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) bias_[i] = bias_of(output, first + i);
  }

  __device__ void store(int m, const float* sums) const {
    if (m >= output_.m || first_ >= output_.n) return;
    if (sizeof(Element) == sizeof(float) || output_.fp32) {
      store_as<float>(m, sums);
    } else {
      store_as<Element>(m, sums);
    }
  }

 private:
  template <typename Stored>
  __device__ void store_as(int m, const float* sums) const {
    struct alignas(kCount * sizeof(Stored)) Run {
      Stored values[kCount];
    } run;
#pragma unroll
    for (int i = 0; i < kCount; ++i) run.values[i] = activate(output_, sums[i] + bias_[i]);
    Stored* to = static_cast<Stored*>(output_.y) + static_cast<std::size_t>(m) * output_.n + first_;
    if (output_.n % kCount == 0) {
      *reinterpret_cast<Run*>(to) = run;
      return;
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (first_ + i < output_.n) to[i] = run.values[i];
    }
  }

  const Output& output_;
  int first_;
  float bias_[kCount];
};

}  // namespace gemmscope::gpu
