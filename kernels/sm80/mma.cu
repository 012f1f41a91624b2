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

namespace gemmscope::gpu {
namespace {

/// Sides along A, B and K.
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
  int k;
};

template <typename Block, typename PerWarp, int kRingStages>
struct Tile {
  static constexpr int kA = Block::kA;
  static constexpr int kB = Block::kB;
  static constexpr int kChunks = Block::kK / 8;
  static constexpr int kStages = kRingStages;
  static constexpr bool kSwizzled = true;
  static constexpr int kWarpA = PerWarp::kA;
  static constexpr int kWarpB = PerWarp::kB;
  static constexpr int kSlices = PerWarp::kK / 16;  ///< A warp's turns along K in one step.
  static constexpr int kLayers = Block::kK / PerWarp::kK;
  static constexpr int kThreads = kA / kWarpA * (kB / kWarpB) * kLayers * kWarp;
  static_assert(kChunks % 8 == 0, "the swizzle needs rows of 128 bytes");
  static_assert(kSlices % 2 == 0, "two sets of fragments take turns");
};

template <typename T>
union Shared {
  Ring<T>::Stages stages;
  float layers[T::kLayers][T::kLayers == 1 ? 1 : T::kB][T::kA];
};

/// A warp's operands for 16 of K, in pieces of 16 rows.
template <typename T>
struct Fragments {
  unsigned a[T::kWarpA / 16][4];
  unsigned b[T::kWarpB / 16][4];

  __device__ void load(const Ring<T>::Stage& stage, const Corner& corner, int slice) {
    const int row = lane_index() % 16;
    const int chunk = swizzle(row, corner.k / 8 + 2 * slice + lane_index() / 16);
#pragma unroll
    for (int i = 0; i < T::kWarpA / 16; ++i) {
      load_blocks(a[i], &stage.a[corner.a + 16 * i + row][chunk]);
    }
    // Here blocks go across first, so that each half of the rows gets two neighbouring registers.
    const int b_row = lane_index() % 8 + lane_index() / 16 * 8;
    const int b_chunk = swizzle(row, corner.k / 8 + 2 * slice + lane_index() / 8 % 2);
#pragma unroll
    for (int j = 0; j < T::kWarpB / 16; ++j) {
      load_blocks(b[j], &stage.b[corner.b + 16 * j + b_row][b_chunk]);
    }
  }

  template <typename Element>
  __device__ void multiply(float* sums) const {
#pragma unroll
    for (int i = 0; i < T::kWarpA / 16; ++i) {
#pragma unroll
      for (int turn = 0; turn < T::kWarpB / 8; ++turn) {
        const int j = i % 2 == 0 ? turn : T::kWarpB / 8 - 1 - turn;
        mma<Element>(sums + i * T::kWarpB / 2 + 4 * j, a[i], b[j / 2][j % 2 * 2],
                     b[j / 2][j % 2 * 2 + 1]);
      }
    }
  }
};

template <typename Element, typename T, int kCount>
__device__ void finish(float (&sums)[kCount], const Job& job, const Place& place,
                       const Share& share, const Corner& corner) {
  constexpr int kPerBand = T::kWarpB / 2;  // A lane's sums in 16 rows.
  const auto a_of = [&](int i) { return corner.a + i / kPerBand * 16 + row_of_sum(i); };
  const auto b_of = [&](int i) { return corner.b + column_of_sum(i % kPerBand); };
  if constexpr (T::kLayers > 1) {
    auto& layers = shared_memory<Shared<T>>().layers;
    __syncthreads();  // They overlay the stages.
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      layers[corner.k / (16 * T::kSlices)][b_of(i)][a_of(i)] = sums[i];
    finish_layers<Element, T::kThreads>(layers, job, place, share);
  } else {
    if (!combine<T::kThreads>(sums, share, job, {thread_index()})) return;
#pragma unroll
    for (int first = 0; first < kPerBand; first += 4) {
      const Columns<Element, 2> columns(job.output, place.b * T::kB + b_of(first));
#pragma unroll
      for (int row = 0; row < T::kWarpA / 8; ++row) {
        const int i = row / 2 * kPerBand + first + row % 2 * 2;
        columns.store(place.a * T::kA + a_of(i), sums + i);
      }
    }
  }
}

template <typename Element, typename T>
__global__ void __launch_bounds__(T::kThreads, 1) mma_kernel(const Job job) {
  constexpr int kDown = T::kA / T::kWarpA;
  constexpr int kAcross = T::kB / T::kWarpB;
  const int warp = thread_index() / kWarp;
  const Corner corner{warp % kDown * T::kWarpA, warp / kDown % kAcross * T::kWarpB,
                      warp / (kDown * kAcross) % T::kLayers * T::kSlices * 16};

  for (int index = 0;; ++index) {
    const Piece piece = job.schedule.piece(block_index(), index);
    if (piece.empty()) return;
    const Place place = job.schedule.place(piece.tile);
    const Share share = job.schedule.share(block_index(), piece.tile);
    Ring<T> ring(shared_memory<Shared<T>>().stages, job, piece, place);
    float sums[T::kWarpA * T::kWarpB / kWarp] = {};
    Fragments<T> fragments[2];
    const auto* stage = &ring.next();
    fragments[0].load(*stage, corner, 0);
#pragma unroll 1
    for (int step = piece.first; step < piece.last; ++step) {
#pragma unroll
      for (int slice = 0; slice < T::kSlices; ++slice) {
        const bool last = slice + 1 == T::kSlices;
        if (last) stage = &ring.next();
        fragments[(slice + 1) % 2].load(*stage, corner, (slice + 1) % T::kSlices);
        if (!last) ring.refill(slice, T::kSlices - 1);
        fragments[slice % 2].template multiply<Element>(sums);
      }
    }
    finish<Element, T>(sums, job, place, share, corner);
  }
}

template <typename Element, typename Block, typename PerWarp, int kStages>
Variant variant(double efficiency) {
  using T = Tile<Block, PerWarp, kStages>;
  return {{reinterpret_cast<const void*>(mma_kernel<Element, T>), T::kThreads, sizeof(Shared<T>)},
          {T::kA, T::kB, Block::kK, kStages, efficiency, {}, true},
          kTensorUnit<Element>,
          T::kLayers > 1 ? First::taller : First::x};
}

template <typename E>
std::vector<Variant> variants() {
  return {
      variant<E, Box<128, 256, 64>, Box<64, 64, 64>, 3>(0.48),
      // The rest fit the 99 KB that 8.6, 8.9 and 12.0 give a block.
      variant<E, Box<128, 128, 64>, Box<64, 64, 64>, 3>(0.44),
      variant<E, Box<64, 128, 64>, Box<32, 64, 64>, 4>(0.4),
      variant<E, Box<64, 64, 64>, Box<32, 32, 32>, 6>(0.33),
      variant<E, Box<64, 32, 128>, Box<16, 32, 64>, 4>(0.15),
      variant<E, Box<16, 16, 256>, Box<16, 16, 32>, 6>(0.15),
  };
}

Refusal supports(const Problem& /*problem*/, const DeviceInfo& gpu) {
  if (gpu.capability >= 80) return {};
  return "cp.async and mma.sync's m16n8k16 need compute capability 8.0";
}

std::vector<Config> configs(const Problem& problem, Device& device) {
  return with_narrow_element(problem.precision->operand, [&]<typename Element>(Element /*type*/) {
    return configs_for(problem, device, variants<Element>());
  });
}

Kernel describe() {
  return {.name = "mma",
          .summary = "Tensor Cores from 8.0 on: mma.sync, ldmatrix and a cp.async pipeline",
          .rank = 40,
          .precisions = {"fp16", "bf16"},
          .supports = supports,
          .configs = configs};
}

const Registration kRegistration(describe);

}  // namespace
}  // namespace gemmscope::gpu
