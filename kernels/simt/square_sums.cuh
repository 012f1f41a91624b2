#pragma once

// One thread's block of sums, to which each word of K adds an outer product.

#include "kernels/common/ptx.cuh"
#include "kernels/simt/elements.cuh"

namespace gemmscope::gpu {

/// Visits the block back and forth, so that each FMA shares an operand with the one before and
/// finds it in the reuse cache. That leaves two reads for the two register banks.
template <int kRows, int kColumns, typename Visit>
__device__ void zigzag(const Visit& visit) {
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kColumns; ++j) visit(i, i % 2 == 0 ? j : kColumns - 1 - j);
  }
}

/// FP32 FMAs or DP4A, which never need folding.
template <typename Element, int kRows, int kColumns, int kThreads>
class SquareSums {
  using Sum = FormatOf<Element>::Sum;

 public:
  static constexpr Unit kUnit = kIsInteger<Element> ? Unit::int8 : Unit::fp32;
  static constexpr int kWordsPerFold = 1 << 30;
  struct Shared {};

  /// Where a row of `total` has column `j`. 128-bit accesses pin both the sums and B's words to
  /// aligned registers, so in plain order each sum would share a bank with the word that it meets.
  static constexpr int place_of(int j) { return j ^ 1; }

  __device__ explicit SquareSums(Shared& /*shared*/) {}

  __device__ void add(const unsigned (&a)[kRows], const unsigned (&b)[kColumns]) {
    zigzag<kRows, kColumns>([&](int i, int j) {
      if constexpr (kIsInteger<Element>) {
        sums_[i][j] = add_products(sums_[i][j], a[i], b[j]);
      } else {
        // As PTX, since the compiler then keeps more of this order.
        asm volatile("fma.rn.f32 %0, %1, %2, %0;"
                     : "+f"(sums_[i][j])
                     : "f"(__uint_as_float(a[i])), "f"(__uint_as_float(b[j])));
      }
    });
  }

  __device__ void fold(Shared& /*shared*/) {}

  __device__ void total(Sum (&sums)[kRows * kColumns], const Shared& /*shared*/) const {
    zigzag<kRows, kColumns>([&](int i, int j) { sums[i * kColumns + place_of(j)] = sums_[i][j]; });
  }

 private:
  Sum sums_[kRows][kColumns] = {};
};

/// HFMA2 sums the even and the odd products of one output side by side. The registers have no room
/// for FP32 sums as well, so those live in shared memory.
template <int kRows, int kColumns, int kThreads>
class SquareSums<__half, kRows, kColumns, kThreads> {
  static constexpr int kRuns = kRows * kColumns / 4;

 public:
  static constexpr Unit kUnit = Unit::fp16;
  static constexpr int kWordsPerFold = kLongestFp16Sum;
  using Shared = float4[kRuns][kThreads];

  static constexpr int place_of(int j) { return j; }

  __device__ explicit SquareSums(Shared& shared) {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) shared[run][thread_index()] = {};
  }

  __device__ void add(const unsigned (&a)[kRows], const unsigned (&b)[kColumns]) {
    zigzag<kRows, kColumns>([&](int i, int j) {
      __half2& pair = pairs_[i * kColumns + j];
      pair = __hfma2(as_half2(a[i]), as_half2(b[j]), pair);
    });
  }

  __device__ void fold(Shared& shared) {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      const float4 old = shared[run][thread_index()];
      shared[run][thread_index()] = {old.x + take(4 * run), old.y + take(4 * run + 1),
                                     old.z + take(4 * run + 2), old.w + take(4 * run + 3)};
    }
  }

  __device__ void total(float (&sums)[kRows * kColumns], const Shared& shared) const {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      const float4 four = shared[run][thread_index()];
      memcpy(sums + 4 * run, &four, sizeof four);
    }
  }

 private:
  __device__ float take(int i) {
    const float sum = __low2float(pairs_[i]) + __high2float(pairs_[i]);
    pairs_[i] = __half2{};
    return sum;
  }

  __half2 pairs_[kRows * kColumns] = {};
};

}  // namespace gemmscope::gpu
