// The reference for int8: a plain tiled product on CUDA cores, which shares neither code nor
// hardware with the kernels that it checks.

#include <algorithm>
#include <limits>

#include "cuda/arrays/dot_int8.hpp"
#include "cuda/runtime.hpp"

namespace gemmscope::cuda {
namespace {

constexpr int kSide = 16;  ///< Of the block, in threads.
constexpr int kEach = 4;   ///< Rows and columns of a thread.
constexpr int kTile = kSide * kEach;
constexpr int kWords = kSide;  ///< Of four numbers each, in one step along K.

// NOLINTBEGIN(modernize-avoid-c-arrays): device code.
using Tile = int[kTile][kWords + 1];  // The odd stride spreads a column over the banks.

/// Four numbers of a row, with zeros beyond its end.
__device__ int word_at(const std::uint8_t* row, std::int64_t column, std::int64_t k) {
  if (k % 4 == 0) return column < k ? *reinterpret_cast<const int*>(row + column) : 0;
  unsigned word = 0;
  for (unsigned i = 0; i < 4 && column + i < k; ++i) word |= unsigned{row[column + i]} << (8 * i);
  return static_cast<int>(word);
}

__device__ void load(Tile& tile, const std::uint8_t* matrix, std::int64_t top, std::int64_t rows,
                     std::int64_t left, std::int64_t k) {
  const std::int64_t column = left + (std::int64_t{threadIdx.x} * 4);
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const unsigned row = threadIdx.y + (i * kSide);
    tile[row][threadIdx.x] = top + row < rows ? word_at(matrix + ((top + row) * k), column, k) : 0;
  }
}

__device__ void accumulate(std::int64_t (&totals)[kEach][kEach], const Tile& x, const Tile& w) {
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
#pragma unroll
    for (int j = 0; j < kEach; ++j) {
      int sum = 0;
#pragma unroll
      for (int p = 0; p < kWords; ++p) {
        sum = __dp4a(x[threadIdx.y + (i * kSide)][p], w[threadIdx.x + (j * kSide)][p], sum);
      }
      totals[i][j] += sum;
    }
  }
}

__global__ void dot_int8_kernel(std::int32_t* sums, const std::uint8_t* x, const std::uint8_t* w,
                                Shape shape) {
  __shared__ Tile x_tile;
  __shared__ Tile w_tile;
  const std::int64_t tiles_down = (shape.m + kTile - 1) / kTile;
  const std::int64_t top = blockIdx.x % tiles_down * kTile;
  const std::int64_t left = blockIdx.x / tiles_down * kTile;
  std::int64_t totals[kEach][kEach]{};
  for (std::int64_t p = 0; p < shape.k; p += std::int64_t{4} * kWords) {
    load(x_tile, x, top, shape.m, p, shape.k);
    load(w_tile, w, left, shape.n, p, shape.k);
    __syncthreads();
    accumulate(totals, x_tile, w_tile);
    __syncthreads();
  }
  using Range = std::numeric_limits<std::int32_t>;
#pragma unroll
  for (int i = 0; i < kEach * kEach; ++i) {
    const std::int64_t row = top + threadIdx.y + (std::int64_t{i / kEach} * kSide);
    const std::int64_t column = left + threadIdx.x + (std::int64_t{i % kEach} * kSide);
    if (row >= shape.m || column >= shape.n) continue;
    const std::int64_t total = totals[i / kEach][i % kEach];
    sums[(row * shape.n) + column] = static_cast<std::int32_t>(
        std::min<std::int64_t>(std::max<std::int64_t>(total, Range::min()), Range::max()));
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace

void dot_int8(std::int32_t* sums, const void* x, const void* w, const Shape& shape,
              cudaStream_t stream) {
  const auto tiles = [](std::int64_t side) { return (side + kTile - 1) / kTile; };
  const auto blocks = static_cast<unsigned>(tiles(shape.m) * tiles(shape.n));
  dot_int8_kernel<<<blocks, dim3(kSide, kSide), 0, stream>>>(
      sums, static_cast<const std::uint8_t*>(x), static_cast<const std::uint8_t*>(w), shape);
  check(cudaGetLastError(), "the int8 reference kernel");
}

}  // namespace gemmscope::cuda
