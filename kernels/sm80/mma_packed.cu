// Packed weights on mma.sync. They lie in the order of the fragments, so each thread loads its own
// straight into registers, a step ahead, and only X passes through shared memory. A warp takes 16
// rows of each band of 64, and all of the tile's batch.

#include "kernels/common/operands/packed.cuh"
#include "kernels/sm80/mma.cuh"

namespace gemmscope::gpu::warps {
namespace {

template <int kBandCount, int kBatch, int kDepth>
struct PackedTile {
  static constexpr int kBands = kBandCount;
  static constexpr int kColumns = kDepth;
  // For the ring.
  static constexpr int kA = 0;
  static constexpr int kB = kBatch;
  static constexpr int kChunks = kDepth / 8;
  static constexpr int kStages = 3;
  static constexpr int kThreads = kPackedThreads;
  static constexpr bool kSwizzled = true;
};

/// A thread's part of a block. `multiply` adds its product with 8 rows of X to four sums; `x` has
/// their fragments, two words for each 16 of K.
template <typename Format>
struct Held {
  uint4 chunks[Format::kChunks];
  float2 scales;

  __device__ void load(const Format::Block& block) {
#pragma unroll
    for (int i = 0; i < Format::kChunks; ++i) chunks[i] = block.chunks[i][threadIdx.x];
    if constexpr (!Format::kScaled) scales = block.scales[threadIdx.x / 4];
  }

  // The compiler expands each fragment once, for all rows of X.
  __device__ void multiply(float* sums, const unsigned (*x)[4]) const {
    float group[4] = {};
#pragma unroll
    for (int i = 0; i < Format::kColumns / 16; ++i) {
      unsigned fragment[4];
      Format::expand(fragment, chunks, i);
      mma(Fp16{}, Format::kScaled ? sums : group, fragment, x[i / 2][i % 2 * 2],
          x[i / 2][i % 2 * 2 + 1]);
    }
    if constexpr (!Format::kScaled) {
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += group[i] * (i < 2 ? scales.x : scales.y);
    }
  }
};

template <>
struct Held<Sparse> {
  uint4 fragments[2];
  unsigned places;

  __device__ void load(const Sparse::Block& block) {
    fragments[0] = block.fragments[0][threadIdx.x];
    fragments[1] = block.fragments[1][threadIdx.x];
    places = block.places[threadIdx.x];
  }

  __device__ void multiply(float* sums, const unsigned (*x)[4]) const {
    sparse_mma<0>(sums, fragments[0], x[0], places);
    sparse_mma<1>(sums, fragments[1], x[1], places);
  }
};

template <typename Format, typename T>
struct HeldStep {
  static constexpr int kBlocks = T::kColumns / Format::kColumns;
  Held<Format> blocks[T::kBands][kBlocks];

  __device__ void load(const ChunkRows& w, int tile, int step) {
#pragma unroll
    for (int band = 0; band < T::kBands; ++band) {
      const auto* row = static_cast<const Format::Block*>(band_of(w, tile * T::kBands + band));
#pragma unroll
      for (int i = 0; i < kBlocks; ++i) blocks[band][i].load(row[step * kBlocks + i]);
    }
  }

  __device__ void multiply(float* sums, const Ring<T>::Stage& stage) const {
    constexpr int kLoads = Format::kColumns / 32;
#pragma unroll
    for (int i = 0; i < kBlocks; ++i) {
#pragma unroll
      for (int first = 0; first < T::kB; first += 8) {
        const int row = first + lane_index() % 8;
        unsigned x[kLoads][4];
#pragma unroll
        for (int j = 0; j < kLoads; ++j) {
          load_blocks(x[j], &stage.b[row][swizzle(row, (i * kLoads + j) * 4 + lane_index() / 8)]);
        }
#pragma unroll
        for (int band = 0; band < T::kBands; ++band) {
          blocks[band][i].multiply(sums + (band * T::kB + first) / 2, x);
        }
      }
    }
  }
};

template <typename Format, typename T>
__global__ void __launch_bounds__(T::kThreads) packed_mma_kernel(const GemmParams params) {
  constexpr int kPerBand = T::kB / 2;
  for (int index = 0;; ++index) {
    const Piece piece = params.schedule.piece(block_index(), index);
    if (piece.empty()) return;
    const Place place = params.schedule.place(piece.tile);
    Ring<T> ring(shared_memory<typename Ring<T>::Stages>(), params, piece, place);
    float sums[T::kBands * kPerBand] = {};
    HeldStep<Format, T> next;
    next.load(params.a, place.a, piece.first);
#pragma unroll 1
    for (int step = piece.first; step < piece.last; ++step) {
      const HeldStep<Format, T> weights = next;
      if (step + 1 < piece.last) next.load(params.a, place.a, step + 1);
      const auto& stage = ring.next();
      ring.refill();
      weights.multiply(sums, stage);
    }
    const SplitK share = params.schedule.share(block_index(), piece.tile);
    if (!combine<T::kThreads>(sums, share, params, {thread_index()})) continue;
#pragma unroll
    for (int i = 0; i < T::kBands * kPerBand; ++i) {
      const int band = place.a * T::kBands + i / kPerBand;
      store<Format>(params.output, place.b * T::kB + column_of_sum(i % kPerBand),
                    band * kPackedRows + thread_index() / kWarp * 16 + row_of_sum(i), sums[i]);
    }
  }
}

template <typename Format, typename T>
Variant variant(double efficiency) {
  constexpr double kWidth =
      1.0 * sizeof(typename Format::Block) / (kPackedRows * Format::kColumns * Format::kBytes);
  return {{reinterpret_cast<const void*>(packed_mma_kernel<Format, T>), T::kThreads,
           sizeof(typename Ring<T>::Stages)},
          {T::kBands * kPackedRows, T::kB, T::kColumns, 2, efficiency, {}, false, kWidth},
          Format::kUnit,
          First::w,
          kPackedOperands<Format>};
}

}  // namespace

std::vector<Variant> packed_variants(const Problem& problem) {
  return with_packed_format(problem, []<typename Format>(Format /*format*/) {
    return std::vector{variant<Format, PackedTile<1, 16, 256>>(0.25),
                       variant<Format, PackedTile<2, 64, 128>>(0.4)};
  });
}

}  // namespace gemmscope::gpu::warps
