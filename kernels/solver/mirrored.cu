// A symmetric matrix times two vectors, from its lower triangle: half the bytes of dots.cu. A block
// reads one tile, and sums it both along its rows and down its columns. Each tile leaves its parts
// in a place of their own, and a second launch adds them in order.

#include "kernels/common/simple.cuh"
#include "kernels/solver/mirrored.hpp"

namespace gemmscope::gpu {
namespace {

constexpr int kMirrorSide = 256;
constexpr int kWarps = kMirrorSide / kWarp;
constexpr int kPerLane = kMirrorSide / kWarp;
/// The rows that a warp loads before it uses the first.
constexpr int kMirrorRows = 2;

struct Product {
  const double* a;
  int n;
  const double* x;
  int count;
  double* parts;  ///< [tiles, kMirroredVectors, n]

  /// Zero past the last element or vector.
  [[nodiscard]] __device__ double x_at(int vector, int index) const {
    return vector < count && index < n ? x[vector * n + index] : 0;
  }
  [[nodiscard]] __device__ double& part(int tile, int vector, int index) const {
    return parts[(std::int64_t{tile} * kMirroredVectors + vector) * n + index];
  }
};

template <bool kMagnitudes>
__global__ void __launch_bounds__(kMirrorSide, 2) tile_kernel(Product product) {
  __shared__ double of_warp[kWarps][kMirroredVectors][kMirrorSide];
  const int n = product.n;
  // Tiles are numbered row by row. The root of a square is exact.
  const int i = static_cast<int>((sqrt(8.0 * block_index() + 1) - 1) / 2);
  const int j = block_index() - i * (i + 1) / 2;
  const int warp = thread_index() / kWarp;
  const int left = j * kMirrorSide + lane_index();

  double across[kMirroredVectors][kPerLane];
  double columns[kMirroredVectors][kPerLane] = {};
#pragma unroll
  for (int at = 0; at < kMirroredVectors * kPerLane; ++at) {
    across[at / kPerLane][at % kPerLane] =
        product.x_at(at / kPerLane, left + at % kPerLane * kWarp);
  }
#pragma unroll 1
  for (int top = i * kMirrorSide + warp * kMirrorRows; top < min((i + 1) * kMirrorSide, n);
       top += kWarps * kMirrorRows) {
    double rows[kMirrorRows][kPerLane];
#pragma unroll
    for (int at = 0; at < kMirrorRows * kPerLane; ++at) {
      const int row = top + at / kPerLane;
      const int column = left + at % kPerLane * kWarp;
      rows[at / kPerLane][at % kPerLane] =
          row < n && column < n ? __ldcs(product.a + std::int64_t{row} * n + column) : 0;
    }
#pragma unroll
    for (int at = 0; at < kMirrorRows * kMirroredVectors; ++at) {
      const int r = at / kMirroredVectors;
      const int v = at % kMirroredVectors;
      const double down = product.x_at(v, top + r);
      double sum = 0;
#pragma unroll
      for (int c = 0; c < kPerLane; ++c) {
        const double element = kMagnitudes ? fabs(rows[r][c]) : rows[r][c];
        sum += element * across[v][c];
        columns[v][c] += element * down;
      }
      sum = warp_sum(sum);
      if (lane_index() == 0 && top + r < n) product.part(j, v, top + r) = sum;
    }
  }
  // A tile on the diagonal is its own mirror image.
  if (i == j) return;
#pragma unroll
  for (int at = 0; at < kMirroredVectors * kPerLane; ++at) {
    of_warp[warp][at / kPerLane][at % kPerLane * kWarp + lane_index()] =
        columns[at / kPerLane][at % kPerLane];
  }
  __syncthreads();
  for (int v = 0; v < kMirroredVectors; ++v) {
    double sum = 0;
    for (const auto& sums : of_warp) sum += sums[v][thread_index()];
    product.part(i, v, j * kMirrorSide + thread_index()) = sum;
  }
}

__global__ void add_parts_kernel(Product product, double* y) {
  const auto at = static_cast<int>(grid_thread());
  if (at >= product.count * product.n) return;
  double sum = 0;
#pragma unroll 16
  for (int tile = 0; tile < ceil_div(product.n, kMirrorSide); ++tile)
    sum += product.part(tile, 0, at);
  y[at] = sum;
}

}  // namespace

MirroredProduct prepare_mirrored(std::int64_t n, Device& device) {
  const auto tiles = ceil_div<std::int64_t>(n, kMirrorSide);
  const std::size_t bytes = sizeof(double) * tiles * kMirroredVectors * n;
  return {bytes, [=, parts = device.allocate(bytes), stream = device.stream()](
                     const double* a, const double* x, double* y, int count, bool magnitudes) {
            const Product product{a, static_cast<int>(n), x, count,
                                  reinterpret_cast<double*>(parts.get())};
            start(magnitudes ? tile_kernel<true> : tile_kernel<false>, tiles * (tiles + 1) / 2,
                  kMirrorSide, stream, product);
            constexpr int kThreads = 128;
            start(add_parts_kernel, ceil_div<std::int64_t>(count * n, kThreads), kThreads, stream,
                  product, y);
          }};
}

}  // namespace gemmscope::gpu
