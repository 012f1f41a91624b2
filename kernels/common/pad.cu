#include <algorithm>

#include "kernels/common/launch.hpp"
#include "kernels/common/pad.hpp"
#include "kernels/common/ptx.cuh"

namespace gemmscope::gpu {
namespace {

constexpr int kThreads = 256;

/// A thread gathers one chunk from 16-bit halves, the only alignment that every row has.
__global__ void pad_kernel(Matrix packed, std::int64_t row_bytes, uint4* padded) {
  constexpr int kHalves = kChunkBytes / 2;
  const std::int64_t halves = row_bytes / 2;
  const std::int64_t chunks = std::int64_t{packed.rows} * packed.chunks;
  await_previous_grid();
  for (std::int64_t i = std::int64_t{block_index()} * kThreads + thread_index(); i < chunks;
       i += std::int64_t{gridDim.x} * kThreads) {
    const auto* row = static_cast<const std::uint16_t*>(packed.data) + i / packed.chunks * halves;
    const std::int64_t first = i % packed.chunks * kHalves;
    std::uint16_t gathered[kHalves];
#pragma unroll
    for (int j = 0; j < kHalves; ++j) gathered[j] = first + j < halves ? row[first + j] : 0;
    uint4 chunk;
    memcpy(&chunk, gathered, sizeof chunk);
    padded[i] = chunk;
  }
}

}  // namespace

Matrix pad_rows(Matrix packed, std::int64_t row_bytes, void* padded, Stream stream) {
  const auto blocks = ceil_div<std::int64_t>(std::int64_t{packed.rows} * packed.chunks, kThreads);
  enqueue({reinterpret_cast<const void*>(pad_kernel), kThreads},
          static_cast<int>(std::min<std::int64_t>(blocks, 1 << 16)), stream, packed, row_bytes,
          padded);
  return {padded, packed.rows, packed.chunks};
}

}  // namespace gemmscope::gpu
