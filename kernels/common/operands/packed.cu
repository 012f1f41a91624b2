// Packs weights ahead of time. Each thread makes the words that its twin in a kernel will read.

#include "cuda/runtime.hpp"
#include "kernels/common/operands/packed.cuh"

namespace gemmscope::gpu {
namespace {

/// The part of W that one block is made from, as one thread sees it.
struct Window {
  Operands from;
  std::int64_t n;
  std::int64_t k;
  std::int64_t row = 0;  ///< The upper of the thread's two.
  std::int64_t column = 0;

  /// Zero past the edges.
  template <typename Stored>
  [[nodiscard]] __device__ Stored at(int lower, int across) const {
    const std::int64_t i = row + 8 * lower;
    const std::int64_t j = column + across;
    return i < n && j < k ? static_cast<const Stored*>(from.w)[i * k + j] : Stored{};
  }
};

template <int kBits, bool kGrouped>
__device__ void fill(Weights<kBits, kGrouped> /*format*/,
                     typename Weights<kBits, kGrouped>::Block& block, const Window& window) {
  using Format = Weights<kBits, kGrouped>;
  constexpr int kPairs = 16 / kBits;  // In one word, with the first of each in the low half.
  const int thread = thread_index();
#pragma unroll
  for (int chunk = 0; chunk < Format::kChunks; ++chunk) {
    unsigned words[4] = {};
#pragma unroll
    for (int i = 0; i < 4 * kPairs; ++i) {
      const int pair = chunk * 4 * kPairs + i;
#pragma unroll
      for (int second = 0; second < 2; ++second) {
        const auto weight =
            window.at<std::int8_t>(pair % 2, pair / 2 * 8 + thread % 4 * 2 + second);
        words[i / kPairs] |= static_cast<unsigned>(weight + (1 << (kBits - 1)))
                             << (i % kPairs * kBits + second * 16);
      }
    }
    block.chunks[chunk][thread] = {words[0], words[1], words[2], words[3]};
  }
  if constexpr (kGrouped) {
    const auto scale = [&](std::int64_t row) {
      const auto groups = ceil_div<std::int64_t>(window.k, kGroupColumns);
      const bool inside = row < window.n && window.column < window.k;
      return inside ? window.from.scales.w[row * groups + window.column / kGroupColumns] : 0.0F;
    };
    if (thread % 4 == 0) block.scales[thread / 4] = {scale(window.row), scale(window.row + 8)};
  }
}

struct Kept {
  unsigned values = 0;
  unsigned places = 0;
};

/// Zeros make up the two where there are fewer weights, since the places must differ and ascend.
__device__ Kept keep_two(const Window& window, int lower, int first) {
  Kept kept;
  int count = 0;
  for (int i = 0; i < 4 && count < 2; ++i) {
    const unsigned bits = window.at<std::uint16_t>(lower, first + i);
    if ((bits & 0x7FFFU) == 0 && i < 2 + count) continue;
    kept.values |= bits << (16 * count);
    kept.places |= static_cast<unsigned>(i) << (2 * count);
    ++count;
  }
  return kept;
}

__device__ void fill(Sparse /*format*/, Sparse::Block& block, const Window& window) {
  const int thread = thread_index();
  for (int fragment = 0; fragment < 2; ++fragment) {
    const auto word = [&](int i) {
      return keep_two(window, i % 2, 32 * fragment + i / 2 * 16 + thread % 4 * 4).values;
    };
    block.fragments[fragment][thread] = {word(0), word(1), word(2), word(3)};
  }
  unsigned places = 0;
  for (int i = 0; i < 8; ++i) {
    places |= keep_two(window, i / 4, thread % 4 * 16 + i % 4 * 4).places << (4 * i);
  }
  block.places[thread] = places;
}

template <typename Format>
__global__ void pack_kernel(typename Format::Block* blocks, Window window, int across) {
  window.row =
      block_index() / across * kPackedRows + thread_index() / kWarp * 16 + lane_index() / 4;
  window.column = std::int64_t{block_index() % across} * Format::kColumns;
  fill(Format{}, blocks[blockIdx.x], window);
}

}  // namespace

template <typename Format>
PackedWeights pack_blocks(const Problem& problem, const Operands& from, Device& device) {
  using Block = Format::Block;
  const Blocks<Format> blocks(problem);
  const Buffer packed = device.allocate(blocks.count * sizeof(Block));
  pack_kernel<Format><<<blocks.count, kPackedThreads, 0, cuda::native(device.stream())>>>(
      reinterpret_cast<Block*>(packed.get()), {from, problem.n, problem.k},
      static_cast<int>(blocks.across));
  cuda::check(cudaGetLastError(), "the packing kernel");
  return {packed, blocks.count * sizeof(Block)};
}

template PackedWeights pack_blocks<Weights<8, false>>(const Problem&, const Operands&, Device&);
template PackedWeights pack_blocks<Weights<8, true>>(const Problem&, const Operands&, Device&);
template PackedWeights pack_blocks<Weights<4, false>>(const Problem&, const Operands&, Device&);
template PackedWeights pack_blocks<Weights<4, true>>(const Problem&, const Operands&, Device&);
template PackedWeights pack_blocks<Sparse>(const Problem&, const Operands&, Device&);

}  // namespace gemmscope::gpu
