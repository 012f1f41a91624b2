#pragma once

// What the `stream` kernel and the host code that launches it have in common.

#include "kernels/common/operands/strips.hpp"

namespace gemmscope::gpu::streaming {

inline constexpr int kGroupRows = 8;
inline constexpr int kMostGroups = 4;
inline constexpr int kMostGemvRows = 2 * kGroupRows;

struct StreamParams {
  int warps = 0;       ///< That multiply steps. A format with outliers has one more for those.
  int split_bits = 0;  ///< Two to this power is the blocks of a cluster, which share K.
  Strips strips;       ///< For `gemv`, only their count and steps.
  Experts experts;
  ChunkRows x;
  ChunkRows w;  ///< Only for `gemv`.
  EpilogueParams output;
};

/// More would leave a thread too few registers.
constexpr int most_warps(int strips) { return strips > 1 ? 8 : 16; }

/// A compiled form of the kernel.
struct Form {
  const void* function;
  int strips;
  int groups;
  int step_columns;
  bool has_outliers;
  std::size_t (*shared_bytes)(int warps);
};

/// How W lies.
enum class Reads : std::uint8_t { rows, strips, lossless };

Form form_for(const Problem& problem, Reads reads);
/// In a file of its own, since it needs 8.9.
Form fp8_form(const Problem& problem, Reads reads);

}  // namespace gemmscope::gpu::streaming
