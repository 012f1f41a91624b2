#pragma once

// All blocks reach their epilogues at about the same time, so C would be read while no product is
// made. L2 therefore fetches it during the main loop.

#include "kernels/sm90/work.cuh"

namespace gemmscope::gpu {

/// A whole consumer calls this for its `kRows` by `kColumns` of C, which start where `m` and `n`
/// do.
template <int kRows, int kColumns>
__device__ void prefetch_c(const EpilogueParams& output, int matrix, Range m, Range n) {
  constexpr int kLineColumns = 32;  // In FP32.
  constexpr int kAcross = ceil_div(kColumns, kLineColumns);
  const int bytes = output.wide ? 4 : 2;
#pragma unroll 1
  for (int first = 0; first < kRows * kAcross; first += kWarpgroup) {
    const int line = first + static_cast<int>(fresh_thread_index() % kWarpgroup);
    const int row = m.first + line / kAcross;
    const int column = n.first + line % kAcross * kLineColumns;
    if (line < kRows * kAcross && row < m.end && column < n.end) {
      prefetch_line(static_cast<const std::byte*>(output.c) +
                    output.offset_of(matrix, row, column) * bytes);
    }
  }
}

}  // namespace gemmscope::gpu
