#pragma once

// Tensor Core instructions that one warp issues, from 8.0 on.
//
// Lane l holds, of each 8x8 block of a matrix, row l / 4 and the two columns from 2 * (l % 4) on.

#include "kernels/common/format.cuh"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

/// Loads four 8x8 blocks. Lane l names row l % 8 of block l / 8.
__device__ inline void load_blocks(unsigned (&blocks)[4], unsigned row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
               : "r"(row)
               : "memory");
}

__device__ inline void load_blocks(unsigned (&blocks)[4], const uint4* row) {
  load_blocks(blocks, shared_address(row));
}

// mma(Format, d, a, b_low, b_high) is d[16x8] += a · bᵀ, over 32 bytes of 16 rows of A and 8 of B.
// The blocks of `a` and `d` go down first, then across.
#include "mma_formats.inc"

/// The instruction would truncate FP32 numbers, such as a hidden layer's, which biases the sums.
struct RoundedTf32 : Tf32 {};

__device__ inline void mma(RoundedTf32 /*format*/, float* d, const unsigned (&a)[4], unsigned b_low,
                           unsigned b_high) {
  const auto rounded = [](unsigned word) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
    return word;
  };
  mma(Tf32{}, d, {rounded(a[0]), rounded(a[1]), rounded(a[2]), rounded(a[3])}, rounded(b_low),
      rounded(b_high));
}

/// The first 16 bytes are high halves (`heads`), and the rest their low ones (`tails`).
__device__ inline void mma(Split /*format*/, float* d, const unsigned (&a)[4], unsigned heads,
                           unsigned tails) {
  mma(Fp16{}, d, a, /*b_low=*/tails, /*b_high=*/heads);
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6},"
      " {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(heads));
}

/// The same for a 2:4 fragment in BF16, over 64 bytes of B. The first or the second pair of every
/// four threads gives the places.
template <int kPair>
__device__ void sparse_mma(float* d, const uint4& a, const unsigned (&b)[4], unsigned places) {
  asm("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3},"
      " {%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, %13;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]),
        "r"(places), "n"(kPair));
}

/// A Tensor Core truncates its sums, in FP8 to about 14 bits. Here each instruction starts from
/// zero, and a CUDA core adds its result.
template <typename Format>
struct EachPromoted : Format {};

template <typename Format>
__device__ void mma(EachPromoted<Format> /*format*/, float* d, const unsigned (&a)[4],
                    unsigned b_low, unsigned b_high) {
  float part[4] = {};
  mma(Format{}, part, a, b_low, b_high);
#pragma unroll
  for (int i = 0; i < 4; ++i) d[i] += part[i];
}

/// Sums in FP16, two to a register. The kernel moves them to FP32 itself.
struct Fp16Acc16 : Fp16 {
  static constexpr Unit kUnit = Unit::tensor_acc16;
};

__device__ inline void mma(Fp16Acc16 /*format*/, unsigned* d, const unsigned (&a)[4],
                           unsigned b_low, unsigned b_high) {
  asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7},"
      " {%0, %1};"
      : "+r"(d[0]), "+r"(d[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
}

/// Adds those pairs to FP32 sums, and starts them anew.
template <int kPairs>
__device__ void promote(float* sums, unsigned (&pairs)[kPairs]) {
#pragma unroll
  for (int i = 0; i < kPairs; ++i) {
    const float2 pair = __half22float2(reinterpret_cast<const __half2&>(pairs[i]));
    sums[2 * i] += pair.x;
    sums[2 * i + 1] += pair.y;
    pairs[i] = 0;
  }
}

/// The row and the column of a lane's sum `i`, in 16 rows that hold one `d` after another.
__device__ inline int row_of_sum(int i) { return lane_index() / 4 + i / 2 % 2 * 8; }
__device__ inline int column_of_sum(int i) { return lane_index() % 4 * 2 + i / 4 * 8 + i % 2; }

}  // namespace gemmscope::gpu
