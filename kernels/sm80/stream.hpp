#pragma once

// What the `stream` kernel and the host code that launches it have in common.

#include "kernels/common/operands/strips.hpp"

namespace gemmscope::gpu::streaming {

inline constexpr int kGroupRows = 8;

struct StreamParams {
  Strips w;
  ChunkRows x;
  EpilogueParams output;
  int warps = 0;       ///< That multiply steps. A format with outliers has one more for those.
  int split_bits = 0;  ///< Two to this power is the blocks of a cluster, which share K.
};

/// More would leave a thread too few registers.
constexpr int most_warps(int groups) { return groups > 1 ? 8 : 16; }

/// A compiled form of the kernel.
struct Form {
  const void* function;
  int strips;
  int groups;
  int step_columns;
  bool has_outliers;
  std::size_t (*shared_bytes)(int warps);
};

/// `compressed` is whether the weights did fit 12 bits.
Form form_for(const Problem& problem, bool compressed);

}  // namespace gemmscope::gpu::streaming
