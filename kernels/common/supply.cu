#include <algorithm>

#include "kernels/common/launch.hpp"
#include "kernels/common/ptx.cuh"
#include "kernels/common/supply.hpp"

namespace gemmscope::gpu {
namespace {

constexpr int kPadThreads = 256;
constexpr std::size_t kAlignment = 256;

/// A thread gathers one chunk from pieces that every row is aligned to.
template <typename Piece>
__global__ void pad_kernel(Matrix dense, std::int64_t row_bytes, uint4* padded) {
  constexpr int kPieces = kChunkBytes / sizeof(Piece);
  const std::int64_t pieces = row_bytes / std::int64_t{sizeof(Piece)};
  const std::int64_t chunks = std::int64_t{dense.rows} * dense.chunks;
  await_previous_grid();
  for (std::int64_t i = std::int64_t{block_index()} * kPadThreads + thread_index(); i < chunks;
       i += std::int64_t{gridDim.x} * kPadThreads) {
    const Piece* row = static_cast<const Piece*>(dense.data) + i / dense.chunks * pieces;
    const std::int64_t first = i % dense.chunks * kPieces;
    Piece gathered[kPieces];
#pragma unroll
    for (int j = 0; j < kPieces; ++j) gathered[j] = first + j < pieces ? row[first + j] : 0;
    uint4 chunk;
    memcpy(&chunk, gathered, sizeof chunk);
    padded[i] = chunk;
  }
}

}  // namespace

std::function<Matrix(const void*, Stream)> whole_chunks(std::int64_t rows, std::int64_t row_bytes,
                                                        Device& device) {
  const auto chunks = ceil_div<std::int64_t>(row_bytes, kChunkBytes);
  Buffer padded;
  if (row_bytes % kChunkBytes != 0) padded = device.allocate(rows * chunks * kChunkBytes);
  return [=](const void* data, Stream stream) {
    Matrix matrix{data, static_cast<int>(rows), static_cast<int>(chunks)};
    if (!padded) return matrix;
    const auto kernel = row_bytes % 2 == 0 ? pad_kernel<std::uint16_t> : pad_kernel<std::uint8_t>;
    const auto blocks =
        std::min<std::int64_t>(ceil_div<std::int64_t>(rows * chunks, kPadThreads), 1 << 16);
    enqueue({reinterpret_cast<const void*>(kernel), kPadThreads}, static_cast<int>(blocks), stream,
            matrix, row_bytes, padded.get());
    matrix.data = padded.get();
    return matrix;
  };
}

Supplier supply_plain(const Problem& problem, std::span<const Operands> /*sets*/, Device& device) {
  const auto bytes = static_cast<int>(size_of(problem.precision->operand));
  const auto row_bytes = problem.k * bytes;
  return [x = whole_chunks(problem.m, row_bytes, device),
          w = whole_chunks(problem.n, row_bytes, device),
          pitch = static_cast<int>(problem.pitch * bytes / kChunkBytes),
          row_scales = problem.row_scales](const Operands& operands, Stream stream) {
    Supplies supplies{x(operands.x, stream), w(operands.w, stream), operands.scales, row_scales};
    if (pitch != 0) supplies.x.pitch = supplies.w.pitch = pitch;
    return supplies;
  };
}

PackedWeights::PackedWeights(std::span<const Operands> sets, std::size_t bytes, Device& device,
                             const Pack& pack) {
  const std::size_t stride = ceil_div(bytes, kAlignment) * kAlignment;
  for (const Operands& set : sets) copies_[set.w] = nullptr;
  memory_ = device.allocate(stride * copies_.size());
  std::byte* next = memory_.get();
  for (const Operands& set : sets) {
    if (copies_[set.w] != nullptr) continue;
    copies_[set.w] = next;
    pack(set, next);
    next += stride;
  }
}

}  // namespace gemmscope::gpu
