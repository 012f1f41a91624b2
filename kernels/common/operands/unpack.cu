// Turns strips of 16-bit weights into plain rows again.

#include "kernels/common/operands/strips.cuh"
#include "kernels/common/simple.cuh"
#include "kernels/common/workspace.hpp"

namespace gemmscope::gpu {
namespace {

constexpr int kUnpackWarps = 16;

struct UnpackedRows {
  std::uint16_t* data;
  std::int64_t n;
  std::int64_t k;

  __device__ void store(std::int64_t row, int column, const uint4& chunk) const {
    constexpr int kCount = kPerChunk<std::uint16_t>;
    if (row >= n) return;
    std::uint16_t* to = data + row * k + column;
    if (column + kCount <= k && reinterpret_cast<std::uintptr_t>(to) % kChunkBytes == 0) {
      *reinterpret_cast<uint4*>(to) = chunk;
      return;
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (column + i < k) to[i] = static_cast<std::uint16_t>(word_of(chunk, i / 2) >> (i % 2 * 16));
    }
  }
};

/// A block to a strip.
template <typename Format>
__global__ void unpack_kernel(Strips w, UnpackedRows rows) {
  const std::int64_t top = std::int64_t{kStripRows} * (block_index() % w.count);
  rows.data += block_index() / w.count * rows.n * rows.k;
  Format format;
  format.open(w, block_index());
  for (int index = thread_index() / kWarp; index < w.steps; index += kUnpackWarps) {
    HeldStep<Format> held;
    held.load(LaneShare<Format>(steps_of<Format>(w, block_index())[index]));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      unsigned left[4];
      unsigned right[4];
      expand(left, format, held.parts[0], 0, half);
      expand(right, format, held.parts[0], 2, half);
#pragma unroll
      for (int lower = 0; lower < 2; ++lower) {
        rows.store(top + lane_index() / 4 + 8 * lower,
                   index * kStepColumns<Format> + 32 * half + lane_index() % 4 * 8,
                   {left[lower], left[lower + 2], right[lower], right[lower + 2]});
      }
    }
  }
  if constexpr (Format::kHasOutliers) {
    __syncthreads();
    const unsigned end = w.first_outliers[blockIdx.x + 1];
    for (unsigned i = w.first_outliers[blockIdx.x] + threadIdx.x; i < end; i += blockDim.x) {
      const Outlier outlier = w.outliers[i];
      rows.data[(top + outlier.row) * rows.k + outlier.column] = outlier.bits;
    }
  }
}

}  // namespace

void unpack_strips(const Strips& w, void* rows, std::int64_t experts, std::int64_t n,
                   std::int64_t k, Stream stream) {
  start(w.bases != nullptr ? unpack_kernel<LosslessStrip> : unpack_kernel<PlainStrip<Bf16>>,
        experts * w.count, kUnpackWarps * kWarp, stream, w,
        {static_cast<std::uint16_t*>(rows), n, k});
}

Preparer prepare_expanded(const Problem& problem, Device& device) {
  constexpr std::int64_t kCount = kPerChunk<std::uint16_t>;
  const std::int64_t chunks = ceil_div(problem.k, kCount);
  return [n = problem.n, chunks, x = reader_of_x(problem, device),
          plain = workspace(Scratch::w, problem.n * chunks * kChunkBytes, problem, device)](
             const Operands& operands, Stream stream) {
    // The zeros that fill up a row's last chunk come with it.
    unpack_strips(strips_in(operands), plain.get(), 1, n, chunks * kCount, stream);
    return KernelOperands{x(operands.x, stream),
                          {plain.get(), static_cast<int>(n), static_cast<int>(chunks)}};
  };
}

}  // namespace gemmscope::gpu
