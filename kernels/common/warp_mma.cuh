#pragma once

// Tensor Core instructions that one warp issues, from 8.0 on.
//
// Lane l holds, of each 8x8 block of a matrix, row l / 4 and the two columns from 2 * (l % 4) on.

#include "kernels/common/element.cuh"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {

/// Loads four 8x8 blocks. Lane l names row l % 8 of block l / 8.
__device__ inline void load_blocks(unsigned (&blocks)[4], const uint4* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(blocks[0]), "=r"(blocks[1]), "=r"(blocks[2]), "=r"(blocks[3])
               : "r"(shared_address(row))
               : "memory");
}

/// d[16x8] += a[16x16] · b[8x16]ᵀ. The blocks of `a` and `d` go down first, then across.
template <typename Element>
__device__ void mma(float* d, const unsigned (&a)[4], unsigned b_low, unsigned b_high) {
  if constexpr (std::is_same_v<Element, __half>) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        " {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        " {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
  }
}

/// The row and the column of a lane's sum `i`, in 16 rows that hold one `d` after another.
__device__ inline int row_of_sum(int i) { return lane_index() / 4 + i / 2 % 2 * 8; }
__device__ inline int column_of_sum(int i) { return lane_index() % 4 * 2 + i / 4 * 8 + i % 2; }

}  // namespace gemmscope::gpu
