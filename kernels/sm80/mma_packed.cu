// Packed weights on mma.sync. They lie in the order of the fragments, so each thread loads its own
// straight into registers, a step ahead, and only X passes through shared memory. A warp takes 16
// rows of each band of 64, and all of the tile's batch.

#include "kernels/common/operands/sparse.cuh"
#include "kernels/common/strip_mma.cuh"
#include "kernels/sm80/mma.cuh"

namespace gemmscope::gpu::warps {
namespace {

constexpr int kBandRows = 4 * kStripRows;

template <int kBandCount, int kBatch, int kDepth>
struct PackedTile {
  static constexpr int kBands = kBandCount;
  static constexpr int kColumns = kDepth;
  // For the ring.
  static constexpr int kA = 0;
  static constexpr int kB = kBatch;
  static constexpr int kChunks = kDepth / 8;
  static constexpr int kStages = 3;
  static constexpr int kThreads = 4 * kWarp;
  static constexpr bool kSwizzled = true;
};

/// A thread's part of one step of a strip. `multiply` adds its product with 8 rows of X to four
/// sums; `x` is those rows in a stage, and `first` the step's first chunk in them.
template <typename Format>
struct HeldStrip {
  using Math = Format::Math;
  static constexpr int kColumns = kStepColumns<Format>;
  static constexpr double kWidth = sizeof(StripStep<Format>) / (2.0 * kStripRows * kColumns);
  static constexpr OperandPrep kPrep = kStripOperands;

  /// Which of the 8 rows a column of the instruction stands for. Rows that are read at the same
  /// time are then in different banks.
  __device__ static int row_of_x(int column) { return column % 2 * 4 + column / 2; }

  __device__ void load(const GemmParams& params, int band, int index) {
    const Strips& w = params.strips;
    const int strip = min(band * 4 + thread_index() / kWarp, w.count - 1);
    held = {};
    if (index < w.steps) held.load(LaneShare<Format>(steps_of<Format>(w, strip)[index]));
  }

  // The compiler expands each fragment once, for all rows of X.
  template <typename Row>
  __device__ void multiply(float (&sums)[4], const Row* x, int first) const {
    const int row = row_of_x(lane_index() / 4);
    uint4 chunks[1][2 * Format::kSpans];
#pragma unroll
    for (int i = 0; i < 2 * Format::kSpans; ++i) {
      chunks[0][i] = x[row][swizzle(row, first + 4 * i + lane_index() % 4)];
    }
    multiply_step(&sums, Format{}, held, chunks);
  }

  HeldStep<Format> held;
};

/// The same for a block of 2:4 weights.
struct HeldSparse {
  using Math = Sparse;
  static constexpr int kColumns = Sparse::kColumns;
  static constexpr double kWidth = sizeof(Sparse::Block) / (2.0 * kSparseRows * kColumns);
  static constexpr OperandPrep kPrep = kSparseOperands;

  __device__ static int row_of_x(int column) { return column; }

  __device__ void load(const GemmParams& params, int band, int index) {
    const Sparse::Block& block = band_of(params.a, band)[index];
    const int row = thread_index() / kWarp * 16 + lane_index() / 4;
    const auto word = [&](int part, int down) {
      return block.kept[part][row + down][threadIdx.x % 4];
    };
    fragments[0] = {word(0, 0), word(0, 8), word(1, 0), word(1, 8)};
    fragments[1] = {word(2, 0), word(2, 8), word(3, 0), word(3, 8)};
    places = block.places[threadIdx.x];
  }

  template <typename Row>
  __device__ void multiply(float (&sums)[4], const Row* x, int first) const {
    const int row = lane_index() % 8;
    unsigned blocks[2][4];
    load_blocks(blocks[0], &x[row][swizzle(row, first + lane_index() / 8)]);
    load_blocks(blocks[1], &x[row][swizzle(row, first + 4 + lane_index() / 8)]);
    sparse_mma<0>(sums, fragments[0], blocks[0], places);
    sparse_mma<1>(sums, fragments[1], blocks[1], places);
  }

  uint4 fragments[2];
  unsigned places;
};

/// All of a thread's weights for one stage of X.
template <typename Held, typename T>
struct HeldStage {
  static constexpr int kSteps = T::kColumns / Held::kColumns;
  Held steps[T::kBands][kSteps];

  __device__ void load(const GemmParams& params, int tile, int stage) {
#pragma unroll
    for (int i = 0; i < T::kBands * kSteps; ++i) {
      steps[i / kSteps][i % kSteps].load(params, tile * T::kBands + i / kSteps,
                                         stage * kSteps + i % kSteps);
    }
  }

  __device__ void multiply(float* sums, const Ring<T>::Stage& stage) const {
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
#pragma unroll
      for (int first = 0; first < T::kB; first += 8) {
#pragma unroll
        for (int band = 0; band < T::kBands; ++band) {
          auto& four = reinterpret_cast<float (&)[4]>(sums[(band * T::kB + first) / 2]);
          steps[band][i].multiply(four, stage.b + first, i * Held::kColumns / 8);
        }
      }
    }
  }
};

template <typename Held, typename T>
__global__ void __launch_bounds__(T::kThreads) packed_mma_kernel(const GemmParams params) {
  constexpr int kPerBand = T::kB / 2;
  for (int index = 0;; ++index) {
    const Piece piece = params.schedule.piece(block_index(), index);
    if (piece.empty()) return;
    const Place place = params.schedule.place(piece.tile);
    Ring<T> ring(shared_memory<typename Ring<T>::Stages>(), params, piece, place);
    float sums[T::kBands * kPerBand] = {};
    HeldStage<Held, T> next;
    next.load(params, place.a, piece.first);
#pragma unroll 1
    for (int step = piece.first; step < piece.last; ++step) {
      const HeldStage<Held, T> weights = next;
      if (step + 1 < piece.last) next.load(params, place.a, step + 1);
      const auto& stage = ring.next();
      ring.refill();
      weights.multiply(sums, stage);
    }
    const SplitK share = params.schedule.share(block_index(), piece.tile);
    if (!combine<T::kThreads>(sums, share, params, {thread_index()})) continue;
#pragma unroll
    for (int i = 0; i < T::kBands * kPerBand; ++i) {
      const int band = place.a * T::kBands + i / kPerBand;
      const int m = place.b * T::kB + i % kPerBand / 4 * 8 + Held::row_of_x(column_of_sum(i % 4));
      store<typename Held::Math, StoresFrom::unrolled_loop>(
          params.output, m, band * kBandRows + thread_index() / kWarp * 16 + row_of_sum(i),
          sums[i]);
    }
  }
}

template <typename Held, typename T>
Variant variant(double efficiency) {
  return {{reinterpret_cast<const void*>(packed_mma_kernel<Held, T>), T::kThreads,
           sizeof(typename Ring<T>::Stages)},
          {T::kBands * kBandRows, T::kB, T::kColumns, 2, efficiency, {}, false, Held::kWidth},
          Held::Math::kUnit,
          First::w,
          Held::kPrep};
}

template <typename Held>
std::vector<Variant> variants_of() {
  return {variant<Held, PackedTile<1, 16, 256>>(0.25), variant<Held, PackedTile<2, 64, 128>>(0.4)};
}

}  // namespace

std::vector<Variant> packed_variants(const Problem& problem) {
  if (problem.precision->sparse()) return variants_of<HeldSparse>();
  return with_narrow_weights(
      problem, []<typename Format>(Format /*format*/) { return variants_of<HeldStrip<Format>>(); });
}

}  // namespace gemmscope::gpu::warps
