#pragma once

// Weights packed in the order in which one warp gives them to the Tensor Cores.
//
// W is cut into strips of 16 rows, and a strip into steps along K. A step is one run of memory, of
// which each lane reads whole chunks, and so needs neither shared memory nor a shuffle. A dot
// product may take its terms in any order, so the columns of a step are permuted such that a lane
// also needs whole chunks of X. Rows and columns past W's edges are zeros.

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernels/common/operands/operand_prep.hpp"

namespace gemmscope::gpu {

inline constexpr int kStripRows = 16;

/// In a step.
struct StepPlace {
  int row;
  int column;
};

/// Where the two weights begin that `lane` holds in one of the four words of a fragment, which is
/// the A operand of one mma.m16n8k16. Two fragments in a row share a chunk of X.
constexpr StepPlace place_of(int lane, int fragment, int word) {
  return {(lane / 4) + (word % 2 * 8),
          (fragment / 2 * 32) + (lane % 4 * 8) + (fragment % 2 * 4) + (word / 2 * 2)};
}

/// A weight that the 12-bit format has no code for. Its place in the step holds a zero.
struct alignas(8) Outlier {
  std::int32_t column;
  std::uint16_t row;  ///< In its strip.
  std::uint16_t bits;
};

/// A packed W, as a kernel is told of it.
struct Strips {
  const void* data = nullptr;  ///< Strip by strip, and step by step.
  int count = 0;
  int steps = 0;  ///< Of one strip.

  // Null unless it is stored in 12 bits: see lossless.hpp.
  const std::uint8_t* bases = nullptr;
  const std::uint32_t* first_outliers = nullptr;
  const Outlier* outliers = nullptr;
};

/// For fp16, bf16, bf16-lossless, w8a16 and w4a16. May throw Unsupported.
PackedWeights pack_strips(const Problem& problem, const Operands& from, Device& device);

/// What that has made.
inline const Strips& strips_in(const Operands& operands) {
  return *static_cast<const Strips*>(operands.packed);
}

Preparer prepare_expanded(const Problem& problem, Device& device);

/// For a kernel that knows only plain rows: each call first expands the strips of a bf16-lossless W
/// into a buffer.
inline constexpr OperandPrep kExpandedOperands{prepare_expanded, pack_strips};

}  // namespace gemmscope::gpu
