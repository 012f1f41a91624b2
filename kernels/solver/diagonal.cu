// The inverse of a diagonal block's Cholesky factor, in FP32. This is the solver's one sequential
// chain, so it is bound by latency, and spends idle SMs to save launches.
//
// The eliminations that turn D into L turn an identity stacked under D into L⁻ᵀ. That is upper
// triangular, so it grows in the half of the block that D leaves free. One launch eliminates 64
// columns. Each thread block updates one tile to their right, and first solves for itself the two
// tiles that this takes, along with the diagonal one: a thread holds a row in its registers.

#include "kernels/common/neighbours.cuh"
#include "kernels/common/simple.cuh"
#include "kernels/solver/diagonal.hpp"

namespace gemmscope::gpu {
namespace {

constexpr int kSide = 64;
constexpr int kRun = 4;
constexpr int kThreads = (kSide / kRun) * (kSide / kRun);

/// Turns `row` into row · L⁻ᵀ, where the first kSide threads hold the rows of L · Lᵀ. Returns the
/// first column with a bad pivot, or kSide.
__device__ int eliminate(float (&row)[kSide]) {
  __shared__ __align__(16) float columns[2][kSide];
  int failed = kSide;
#pragma unroll
  for (int c = 0; c < kSide; ++c) {
    auto& column = columns[c % 2];
    if (thread_index() < kSide) column[thread_index()] = row[c];
    __syncthreads();
    if (!(column[c] > 0)) failed = min(failed, c);
    const float inverse = rsqrtf(column[c]);
    row[c] *= inverse;
    const float multiple = row[c] * inverse;
#pragma unroll
    for (int right = c + 1; right < kSide; ++right) row[right] -= multiple * column[right];
  }
  return failed;
}

/// Tiles (i, j) with i ≤ step belong to the identity's rows, and the others to D's.
__global__ void __launch_bounds__(kThreads) eliminate_kernel(DiagonalBlock block, int step) {
  // Tiles (i, step) and (j, step), transposed.
  __shared__ __align__(16) float solved[2][kSide][kSide];
  const int tiles = block.side / kSide;
  const int i = block_index() % tiles;
  const int j = block_index() / tiles + step;
  const int which = thread_index() / kSide;
  const int line = thread_index() % kSide;
  await_previous_grid();
  if (i > step && (j == step || j > i)) return;

  float row[kSide];
  const int other = which == 1 ? i : j;
  const int tile = which == 0 ? step : other;
  read_run(row, block.data, block.side, tile * kSide + line, step * kSide);
  if (which == 1 && i == step) {
#pragma unroll
    for (int c = 0; c < kSide; ++c) row[c] = c == line ? 1 : 0;
  }
  const int down = thread_index() / (kSide / kRun) * kRun;
  const int along = thread_index() % (kSide / kRun) * kRun;
  float sums[kRun][kRun] = {};
#pragma unroll
  for (int r = 0; r < kRun; ++r) {
    if (i != step)
      read_run(sums[r], block.data, block.side, i * kSide + down + r, j * kSide + along);
  }
  const int failed = eliminate(row);

  if (j == step) {
    if (i == step && thread_index() == 0 && failed < kSide && *block.failed_row < 0) {
      *block.failed_row = block.first_row + step * kSide + failed;
    }
    if (which != 1) return;
    write_run(row, block.upper, block.pitch, i * kSide + line, step * kSide);
#pragma unroll
    for (int c = 0; c < kSide; ++c)
      block.lower[(step * kSide + c) * block.pitch + i * kSide + line] = row[c];
    return;
  }

  if (which == 1 || which == 2) {
#pragma unroll
    for (int c = 0; c < kSide; ++c) solved[which - 1][c][line] = row[c];
  }
  __syncthreads();
#pragma unroll 8
  for (int c = 0; c < kSide; ++c) {
    const auto left = load_neighbours<kRun>(&solved[0][c][down]);
    const auto right = load_neighbours<kRun>(&solved[1][c][along]);
#pragma unroll
    for (int at = 0; at < kRun * kRun; ++at) {
      sums[at / kRun][at % kRun] -= left.values[at / kRun] * right.values[at % kRun];
    }
  }
#pragma unroll
  for (int r = 0; r < kRun; ++r) {
    write_run(sums[r], block.data, block.side, i * kSide + down + r, j * kSide + along);
  }
}

}  // namespace

void invert_factor(const DiagonalBlock& block, Stream stream) {
  const int tiles = block.side / kSide;
  for (int step = 0; step < tiles; ++step) {
    start_early(eliminate_kernel, tiles * (tiles - step), kThreads, stream, block, step);
  }
}

}  // namespace gemmscope::gpu
