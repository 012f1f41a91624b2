#pragma once

// The step for 2:4 weights. The Tensor Cores take them straight from shared memory, and only their
// places pass through registers. Shared memory's bandwidth bounds it, since a sparse instruction
// reads B twice as fast as a dense one.

#include "kernels/sm90/loaders.cuh"
#include "kernels/sm90/steps.cuh"

namespace gemmscope::gpu {

struct FromSparse : Direct<Sparse> {
  template <int kSlices, int kBoxes>
  using Stage = Sparse::Block[kSlices][kBoxes];
  template <typename T>
  using Loader = SparseLoader<T>;
  static constexpr int kSliceSpace = sizeof(Sparse::Block) / kBoxBytes;
  static constexpr bool kPacked = true;
  static constexpr int kOverhead = 44;
  static constexpr OperandPrep kPrep = kSparseOperands;

  /// An instruction needs the register with its places until it ends. So a stage goes in two
  /// halves, and each loads its places while the other is in flight.
  template <typename Lie, typename T>
  __device__ void run(T::Sums& sums, const StageView<T>& stage) {
    static_assert(kSparseDepth % (T::kBoxes * Sparse::kColumns) == 0);
    const auto& blocks = stage.a[stage.slice];
#pragma unroll
    for (int first = 0; first < 2 * T::kBoxes; first += T::kBoxes) {
      unsigned places[T::kBoxes];
#pragma unroll
      for (int i = 0; i < T::kBoxes; ++i) {
        places[i] = blocks[(first + i) / 2].places[thread_index() % kWarpgroup];
      }
      pin(places);
      begin_wgmmas();
#pragma unroll
      for (int i = 0; i < T::kBoxes; ++i) {
        const int box = (first + i) / 2;
        const std::uint64_t a = descriptor_of_columns<kSparseRows>(blocks[box].kept);
        const std::uint64_t b = descriptor_of(stage.b[box]);
        if ((first + i) % 2 == 0) {
          sparse_wgmma<0>(sums[0], a, b, places[i]);
        } else {
          sparse_wgmma<1>(sums[0], moved(a, 2 * kSparseRows), moved(b, 4), places[i]);
        }
      }
      commit_wgmmas();
      await_wgmmas<1>();
    }
  }
};

}  // namespace gemmscope::gpu
