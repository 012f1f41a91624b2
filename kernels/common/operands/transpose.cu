// Rounds and transposes in one pass, through a tile in shared memory. Bound by DRAM.

#include "kernels/common/neighbours.cuh"
#include "kernels/common/operands/transpose.hpp"
#include "kernels/common/simple.cuh"

namespace gemmscope::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kSide = 64;
constexpr int kRun = 4;
constexpr int kRowsPerPass = kThreads / (kSide / kRun);
constexpr int kPasses = kSide / kRowsPerPass;

template <typename Element>
__global__ void __launch_bounds__(kThreads) both_ways_kernel(BothWays matrix, int tiles_across) {
  __shared__ float tile[kSide][kSide + 1];
  const std::int64_t top = std::int64_t{kSide} * (block_index() / tiles_across);
  const std::int64_t left = std::int64_t{kSide} * (block_index() % tiles_across);
  const int along = thread_index() % (kSide / kRun) * kRun;
  const int down = thread_index() / (kSide / kRun);
  const auto write = [&](const float (&run)[kRun], const BothWays::Target& to, std::int64_t row,
                         std::int64_t column) {
    write_run(run, static_cast<Element*>(to.data), to.width, row, column + along);
  };

  float runs[kPasses][kRun] = {};
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    const std::int64_t row = top + pass * kRowsPerPass + down;
    if (row < matrix.rows) read_run(runs[pass], matrix.from, matrix.columns, row, left + along);
  }
#pragma unroll
  for (int pass = 0; pass < kPasses; ++pass) {
    const int row = pass * kRowsPerPass + down;
#pragma unroll
    for (int i = 0; i < kRun; ++i) tile[row][along + i] = runs[pass][i] *= matrix.factor;
    if (matrix.plain.data != nullptr && top + row < matrix.rows) {
      write(runs[pass], matrix.plain, top + row, left);
    }
  }
  if (matrix.transposed.data == nullptr) return;
  __syncthreads();
  for (int column = down; column < kSide && left + column < matrix.columns;
       column += kRowsPerPass) {
    float run[kRun];
#pragma unroll
    for (int i = 0; i < kRun; ++i) run[i] = tile[along + i][column];
    write(run, matrix.transposed, left + column, top);
  }
}

}  // namespace

void store_both_ways(const BothWays& matrix, Stream stream) {
  const auto kernel = with_element(
      matrix.type, []<typename Element>(Element /*type*/) { return both_ways_kernel<Element>; });
  const int across = ceil_div(static_cast<int>(matrix.columns), kSide);
  start(kernel, across * ceil_div<std::int64_t>(matrix.rows, kSide), kThreads, stream, matrix,
        across);
}

}  // namespace gemmscope::gpu
