// Packs 2:4 weights ahead of time. Each thread makes the words that its twin in a kernel will read.

#include <climits>

#include "cuda/runtime.hpp"
#include "kernels/common/operands/sparse.cuh"

namespace gemmscope::gpu {
namespace {

/// The part of W that one block is made from, as one thread sees it.
struct Window {
  const std::uint16_t* w;
  std::int64_t n;
  std::int64_t k;
  std::int64_t row = 0;  ///< The upper of the thread's two.
  std::int64_t column = 0;

  /// Zero past the edges.
  [[nodiscard]] __device__ unsigned at(int lower, int across) const {
    const std::int64_t i = row + 8 * lower;
    const std::int64_t j = column + across;
    return i < n && j < k ? w[i * k + j] : 0;
  }
};

struct Kept {
  unsigned values = 0;
  unsigned places = 0;
};

/// Zeros make up the two where there are fewer weights, since the places must differ and ascend.
__device__ Kept keep_two(const Window& window, int lower, int first) {
  Kept kept;
  int count = 0;
  for (int i = 0; i < 4 && count < 2; ++i) {
    const unsigned bits = window.at(lower, first + i);
    if ((bits & 0x7FFFU) == 0 && i < 2 + count) continue;
    kept.values |= bits << (16 * count);
    kept.places |= static_cast<unsigned>(i) << (2 * count);
    ++count;
  }
  return kept;
}

__global__ void pack_sparse_kernel(Sparse::Block* blocks, Window window, int across) {
  const int thread = thread_index();
  const int row = thread / kWarp * 16 + lane_index() / 4;
  window.row = block_index() / across * kSparseRows + row;
  window.column = std::int64_t{block_index() % across} * Sparse::kColumns;
  Sparse::Block& block = blocks[blockIdx.x];
  for (int i = 0; i < 8; ++i) {
    block.kept[i / 2][row + i % 2 * 8][thread % 4] =
        keep_two(window, i % 2, i / 2 * 16 + thread % 4 * 4).values;
  }
  unsigned places = 0;
  for (int i = 0; i < 8; ++i) {
    places |= keep_two(window, i / 4, thread % 4 * 16 + i % 4 * 4).places << (4 * i);
  }
  block.places[thread] = places;
}

/// How a problem's W is cut into blocks.
struct SparseBlocks {
  explicit SparseBlocks(const Problem& problem)
      : across(ceil_div<std::int64_t>(problem.k, kSparseDepth) * (kSparseDepth / Sparse::kColumns)),
        count(ceil_div<std::int64_t>(problem.n, kSparseRows) * across),
        band_chunks(std::int64_t{sizeof(Sparse::Block) / kChunkBytes} * across) {
    if (std::max(count, band_chunks) > INT_MAX) throw Unsupported("W is too large to pack");
  }

  std::int64_t across;
  std::int64_t count;
  std::int64_t band_chunks;
};

}  // namespace

PackedWeights pack_sparse(const Problem& problem, const Operands& from, Device& device) {
  const SparseBlocks blocks(problem);
  const std::size_t bytes = blocks.count * sizeof(Sparse::Block);
  const Buffer packed = device.allocate(bytes);
  pack_sparse_kernel<<<blocks.count, kSparseThreads, 0, cuda::native(device.stream())>>>(
      reinterpret_cast<Sparse::Block*>(packed.get()),
      {static_cast<const std::uint16_t*>(from.w), problem.n, problem.k},
      static_cast<int>(blocks.across));
  cuda::check(cudaGetLastError(), "the packing kernel");
  return {packed, bytes};
}

Preparer prepare_sparse(const Problem& problem, Device& device) {
  return [n = static_cast<int>(problem.n),
          chunks = static_cast<int>(SparseBlocks(problem).band_chunks),
          x = reader_of_x(problem, device)](const Operands& operands, Stream stream) {
    return KernelOperands{x(operands.x, stream), {operands.packed, n, chunks}};
  };
}

}  // namespace gemmscope::gpu
