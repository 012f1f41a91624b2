#pragma once

// How the producer loads one operand's tile. If both blocks of a pair need it, they take turns to
// load a step for both. `bytes` is what arrives in a step, from either block.

#include "kernels/common/operands/packed.cuh"
#include "kernels/sm90/tile.cuh"

namespace gemmscope::gpu {

inline constexpr int kBothBlocks = 0b11;

/// TMA would fill rows past the edge with zeros, but at about 20 clocks a row. So the last box is
/// cut short, and the rest of its tile only feeds sums that are dropped.
struct TmaMaps {
  CUtensorMap whole;
  CUtensorMap last;
};

/// For a plain matrix.
template <typename T, int kRows>
class BoxLoader {
 public:
  __device__ BoxLoader(const TmaMaps& boxes, const ChunkRows& matrix, int first_row, int turn,
                       bool for_both)
      : turn_(turn),
        row_(first_row),
        rows_(max(min(matrix.rows - first_row, kRows), 0)),
        for_both_(for_both),
        // Not `rows_ == kRows`: CUDA 13.0 folds that into the clamp above, and gets it wrong.
        map_(first_row + kRows <= matrix.rows ? boxes.whole : boxes.last) {}

  [[nodiscard]] __device__ int bytes() const { return rows_ * T::kBoxes * kBoxBytes; }

  __device__ void load(uint4 (&stage)[T::kBoxes][kRows][kBoxChunks], int step,
                       Barrier& full) const {
    if (rows_ == 0 || (for_both_ && (step & 1) != turn_)) return;
#pragma unroll
    for (int box = 0; box < T::kBoxes; ++box) {
      const int column = (step * T::kBoxes + box) * kBoxWords;
      if (for_both_) {
        multicast_box(stage[box], map_, row_, column, full, kBothBlocks);
      } else {
        load_box(stage[box], map_, row_, column, full);
      }
    }
  }

 private:
  int turn_;
  int row_;
  int rows_;
  bool for_both_;
  const CUtensorMap& map_;
};

/// For packed weights, where a step of one consumer is one run of memory. A pair never shares them:
/// each thread that reads them would have to release the stage in both blocks.
template <typename T>
class RunLoader {
  static constexpr int kRun = sizeof(typename T::StageOfA) / T::kConsumers / kChunkBytes;

 public:
  __device__ RunLoader(const TmaMaps& /*boxes*/, const ChunkRows& matrix, int first_row,
                       int /*turn*/, bool /*for_both*/) {
#pragma unroll
    for (int consumer = 0; consumer < T::kConsumers; ++consumer) {
      from_[consumer] =
          static_cast<const uint4*>(band_of(matrix, first_row / kConsumerRows + consumer));
    }
  }

  [[nodiscard]] __device__ int bytes() const { return sizeof(typename T::StageOfA); }

  __device__ void load(T::StageOfA& stage, int step, Barrier& full) const {
#pragma unroll
    for (int consumer = 0; consumer < T::kConsumers; ++consumer) {
      load_run(stage[consumer], from_[consumer] + step * kRun, kRun * kChunkBytes, full);
    }
  }

 private:
  const uint4* from_[T::kConsumers];
};

template <typename T>
using LoaderOfA = std::conditional_t<T::Step::kPacked, RunLoader<T>, BoxLoader<T, T::kA>>;

}  // namespace gemmscope::gpu
