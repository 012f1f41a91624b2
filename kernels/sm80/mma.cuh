#pragma once

// Step 4: Tensor Cores, one warp at a time. cp.async fills a ring of swizzled stages, ldmatrix
// turns them into fragments, and mma.sync multiplies while the next fragments load.
//
// With a small batch, W takes the instruction's 16-row side and streams through; with a narrow
// output, X does. Such tiles are too small to share out by rows, so their warps also split K.
// Large tiles are bound by mma.sync, which on Hopper reaches only about two thirds of the peak.

#include "kernels/common/combine.cuh"
#include "kernels/common/launch.hpp"
#include "kernels/common/ring.cuh"
#include "kernels/common/warp_mma.cuh"

namespace gemmscope::gpu::warps {

/// Rows of A and of B, and bytes along K.
template <int kAlongA, int kAlongB, int kAlongK>
struct Box {
  static constexpr int kA = kAlongA;
  static constexpr int kB = kAlongB;
  static constexpr int kK = kAlongK;
};

/// Where a warp's box starts in its block's.
struct Corner {
  int a;
  int b;
  int chunk;
};

template <typename Block, typename PerWarp, int kRingStages>
struct Tile {
  static constexpr int kA = Block::kA;
  static constexpr int kB = Block::kB;
  static constexpr int kChunks = Block::kK / kChunkBytes;
  static constexpr int kStages = kRingStages;
  static constexpr bool kSwizzled = true;
  static constexpr int kWarpA = PerWarp::kA;
  static constexpr int kWarpB = PerWarp::kB;
  static constexpr int kSlices = PerWarp::kK / 32;  ///< Of K, that a warp takes in one step.
  static constexpr int kLayers = Block::kK / PerWarp::kK;
  static constexpr int kThreads = kA / kWarpA * (kB / kWarpB) * kLayers * kWarp;
  static constexpr int kBands = kWarpB / 16;  ///< Of B, in one slice.
  static constexpr int kTurns = kSlices * kBands;
  static constexpr bool kLargest = kWarpA * kWarpB > 64 * 64;
  /// The bands of a slice that load during the slice before it, with all of A. Beside the sums of
  /// the largest tile, the registers hold only half of them.
  static constexpr int kEarlyBands = kLargest ? kBands / 2 : kBands;
  static_assert(kChunks % 8 == 0 || kChunks == 4, "no swizzle suits these rows");
  static_assert(kSlices % 2 == 0, "two sets of fragments take turns");
};

template <typename Format, typename T>
union Shared {
  Ring<T>::Stages stages;
  Format::Sum layers[T::kLayers][T::kLayers == 1 ? 1 : T::kB][T::kA];
  /// 16 rows of each warp's sums. The gap spreads them over the banks.
  Format::Sum bands[T::kThreads / kWarp][16][T::kWarpB + 8];
};

/// A warp's operands for two slices, in pieces of 16 rows. A turn multiplies one band of B by all
/// of A, while later ones load.
template <typename T>
class Fragments {
 public:
  /// B's blocks go across first, so that each half of its rows gets two neighbouring registers.
  __device__ explicit Fragments(const Corner& corner)
      : starts_{byte_of(corner.a + lane_index() % 16, corner.chunk + lane_index() / 16),
                byte_of(T::kA + corner.b + lane_index() % 8 + lane_index() / 16 * 8,
                        corner.chunk + lane_index() / 8 % 2)} {
    // Or the compiler would work them out again in every step.
    for (unsigned& start : starts_) start = __shfl_sync(~0U, start, lane_index());
  }

  /// The band of that turn, and with an early band its share of A.
  __device__ void load(const Ring<T>::Stage& stage, int turn) {
    const int slice = turn / T::kBands;
    const auto address = [&](unsigned start, int piece) {
      return shared_address(&stage) + (start ^ (2 * slice * kChunkBytes)) + piece * 16 * kRowBytes;
    };
    const int band = turn % T::kBands;
    load_blocks(b_[slice % 2][band], address(starts_[1], band));
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      if (i * T::kEarlyBands / kDown == band) load_blocks(a_[slice % 2][i], address(starts_[0], i));
    }
  }

  /// A slice's first turn loads its late bands, and its last turns load the next one's early ones.
  __device__ void load_during(const Ring<T>::Stage& stage, int turn) {
    const int band = turn % T::kBands;
#pragma unroll
    for (int late = T::kEarlyBands; late < T::kBands; ++late) {
      if (band == 0) load(stage, turn + late);
    }
    if (band + T::kEarlyBands >= T::kBands) load(stage, (turn + T::kEarlyBands) % T::kTurns);
  }

  /// A register holds one sum, or two in FP16.
  template <typename Format, typename Register, int kRegisters>
  __device__ void multiply(Register (&sums)[kRegisters], int turn) const {
    constexpr int kEach = kRegisters / (kDown * T::kWarpB / 8);
    const int set = turn / T::kBands % 2;
    const int band = turn % T::kBands;
    // This zigzag measured 3% faster than one with A's fragments outermost.
#pragma unroll
    for (int index = 0; index < 2 * kDown; ++index) {
      const int half = index / kDown;
      const int i = half == 0 ? index : 2 * kDown - 1 - index;
      mma(Format{}, sums + kEach * (i * T::kWarpB / 8 + 2 * band + half), a_[set][i],
          b_[set][band][2 * half], b_[set][band][2 * half + 1]);
    }
  }

 private:
  static constexpr int kDown = T::kWarpA / 16;
  static constexpr int kRowBytes = T::kChunks * kChunkBytes;

  /// In a stage, where B's rows follow A's.
  __device__ static unsigned byte_of(int row, int chunk) {
    return row * kRowBytes + Ring<T>::place_of(row, chunk) * kChunkBytes;
  }

  unsigned starts_[2];  ///< Of the rows that this lane names in the first turn, in A and in B.
  unsigned a_[2][kDown][4];
  unsigned b_[2][T::kBands][4];
};

template <typename Format, typename T, int kCount>
__device__ void finish(typename Format::Sum (&sums)[kCount], const GemmParams& params,
                       const Place& place, const SplitK& share, const Corner& corner) {
  constexpr int kPerBand = T::kWarpB / 2;  // A lane's sums in 16 rows.
  if constexpr (T::kLayers > 1) {
    const auto a_of = [&](int i) { return corner.a + i / kPerBand * 16 + row_of_sum(i); };
    const auto b_of = [&](int i) { return corner.b + column_of_sum(i % kPerBand); };
    auto& layers = shared_memory<Shared<Format, T>>().layers;
    __syncthreads();  // They overlay the stages.
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      layers[corner.chunk / (2 * T::kSlices)][b_of(i)][a_of(i)] = sums[i];
    finish_layers<Format, T::kThreads>(layers, params, place, share);
  } else {
    if (!combine<T::kThreads>(sums, share, params, {thread_index()})) return;
    // A detour through shared memory lets a short loop store whole lines of Y.
    constexpr int kAcross = T::kWarpB / 4;
    auto& band = shared_memory<Shared<Format, T>>().bands[thread_index() / kWarp];
    constexpr int kRowsAtOnce = kWarp / kAcross;
    const int first_row = lane_index() < kRowsAtOnce * kAcross ? lane_index() / kAcross : 16;
    const int column = lane_index() % kAcross * 4;
    const Columns<Format, 4> columns(params.output, place.b * T::kB + corner.b + column,
                                     place.matrix);
    __syncthreads();  // The bands overlay the stages.
#pragma unroll
    for (int top = 0; top < T::kWarpA; top += 16) {
#pragma unroll
      for (int i = 0; i < kPerBand; ++i)
        band[row_of_sum(i)][column_of_sum(i)] = sums[top / 16 * kPerBand + i];
      __syncwarp();
#pragma unroll 1
      for (int row = first_row; row < 16; row += kRowsAtOnce) {
        typename Format::Sum run[4];
        memcpy(run, __builtin_assume_aligned(&band[row][column], sizeof run), sizeof run);
        columns.store(place.a * T::kA + corner.a + top + row, run);
      }
      __syncwarp();
    }
  }
}

/// Adds a warp's products over one piece to its sums.
template <typename Format, typename T, int kCount>
__device__ void multiply(typename Format::Sum (&sums)[kCount], const GemmParams& params,
                         const Piece& piece, const Place& place, const Corner& corner) {
  Ring<T> ring(shared_memory<Shared<Format, T>>().stages, params, piece, place);
  [[maybe_unused]] unsigned fp16_sums[kCount / 2] = {};
  Fragments<T> fragments(corner);
  const auto* stage = &ring.next();
#pragma unroll
  for (int turn = 0; turn < T::kEarlyBands; ++turn) fragments.load(*stage, turn);

  // The stage is given up once its last band has started to load.
  constexpr int kHandOver = T::kTurns - T::kBands + (T::kLargest ? 1 : 0);
  constexpr int kRefillTurns = ceil_div(Ring<T>::kPasses, 4);  // Four copies in a turn.
  static_assert(kRefillTurns <= kHandOver);

  int step = piece.first;
  const auto run_steps = [&]<Bounds kBounds>(int end) {
#pragma unroll 1
    for (; step < end; ++step) {
#pragma unroll
      for (int turn = 0; turn < T::kTurns; ++turn) {
        if (turn == kHandOver) stage = &ring.next();
        fragments.load_during(*stage, turn);
        if (turn < kRefillTurns) ring.template refill<kBounds>(turn, kRefillTurns);
        if constexpr (Format::kUnit == Unit::tensor_acc16) {
          fragments.template multiply<Format>(fp16_sums, turn);
        } else {
          fragments.template multiply<Format>(sums, turn);
        }
      }
      if constexpr (Format::kUnit == Unit::tensor_acc16) {
        constexpr int kSteps = kGroupColumns / (16 * T::kSlices);
        if ((piece.last - 1 - step) % kSteps == 0) promote(sums, fp16_sums);
      }
    }
  };
  // Each instruction beside mma.sync slows it down. Only the largest tile gained by a second loop.
  if constexpr (T::kLargest) {
    run_steps.template operator()<Bounds::inside>(Ring<T>::end_of_inside(params, piece, place));
  }
  run_steps.template operator()<Bounds::tested>(piece.last);
}

template <typename Format, typename T>
__global__ void __launch_bounds__(T::kThreads, 1) mma_kernel(const GemmParams params) {
  constexpr int kDown = T::kA / T::kWarpA;
  constexpr int kAcross = T::kB / T::kWarpB;
  const int warp = thread_index() / kWarp;
  const Corner corner{warp % kDown * T::kWarpA, warp / kDown % kAcross * T::kWarpB,
                      warp / (kDown * kAcross) % T::kLayers * T::kSlices * 2};

  for (int index = 0;; ++index) {
    const Piece piece = params.schedule.piece(block_index(), index);
    if (piece.empty()) return;
    const Place place = params.schedule.place(piece.tile);
    typename Format::Sum sums[T::kWarpA * T::kWarpB / kWarp] = {};
    multiply<Format, T>(sums, params, piece, place, corner);
    finish<Format, T>(sums, params, place, params.schedule.share(block_index(), piece.tile),
                      corner);
  }
}

template <typename Format, typename Block, typename PerWarp, int kStages>
Variant mma_variant(double efficiency) {
  using T = Tile<Block, PerWarp, kStages>;
  // A cluster passes sums through the stages.
  constexpr bool kHoldsSums = sizeof(float[T::kA][T::kB]) <= sizeof(Shared<Format, T>);
  return {{reinterpret_cast<const void*>(mma_kernel<Format, T>), T::kThreads,
           sizeof(Shared<Format, T>)},
          {T::kA, T::kB, Block::kK / Format::kBytes, kStages, efficiency, {}, kHoldsSums},
          Format::kUnit,
          T::kLayers > 1 ? First::taller : First::x};
}

/// Whether a format's products pass through other registers on their way to the sums.
template <typename Format>
constexpr bool kPromotes = Format::kUnit == Unit::tensor_acc16;
template <typename Format>
constexpr bool kPromotes<EachPromoted<Format>> = true;

/// The tiles of every format. All of mma's fit the 99 KB that 8.6, 8.9 and 12.0 give a block.
template <typename Format>
std::vector<Variant> mma_variants() {
  return {
      mma_variant<Format, Box<128, 128, 128>, Box<64, kPromotes<Format> ? 32 : 64, 128>, 3>(0.44),
      mma_variant<Format, Box<64, 64, 128>, Box<32, 32, 64>, 6>(0.33),
      mma_variant<Format, Box<64, 32, 256>, Box<16, 32, 128>, 4>(0.15),
      mma_variant<Format, Box<16, 16, 512>, Box<16, 16, 64>, 6>(0.15),
  };
}

// In files of their own: the first needs 8.9, and the second has another main loop.
std::vector<Variant> fp8_variants(const Problem& problem);
std::vector<Variant> packed_variants(const Problem& problem);

}  // namespace gemmscope::gpu::warps
