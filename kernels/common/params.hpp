#pragma once

// What a kernel is told about one call.

#include <cstddef>
#include <cstdint>

#include "core/problem.hpp"
#include "kernels/common/schedule.hpp"

namespace gemmscope::gpu {

/// Operands move in chunks of this many bytes, the widest access that a thread has.
inline constexpr int kChunkBytes = 16;

/// An operand whose rows are whole chunks.
struct ChunkRows {
  const void* data = nullptr;
  int rows = 0;
  int chunks = 0;      ///< Of one row.
  int pitch = chunks;  ///< From one row to the next.
};

/// Y, and what happens to a sum on its way there.
struct EpilogueParams {
  void* y = nullptr;
  const float* bias = nullptr;
  int m = 0;
  int n = 0;
  bool wide = true;  ///< Of 32 bits, and not 16.
  Activation activation = Activation::none;
  bool raw = false;         ///< Integer sums are stored as they are.
  bool row_scales = false;  ///< Or else X's first scale and zero point are those of every row.
  Scales scales;
};

inline EpilogueParams output_of(const Problem& problem, const Operands& operands) {
  return {.y = operands.y,
          .bias = problem.epilogue.bias ? operands.bias : nullptr,
          .m = static_cast<int>(problem.m),
          .n = static_cast<int>(problem.n),
          .wide = size_of(problem.y.type) == 4,
          .activation = problem.epilogue.activation,
          .raw = problem.y.type == Type::i32,
          .row_scales = problem.has_row_scales(),
          .scales = operands.scales};
}

/// Where the workers of shared tiles leave their sums.
struct Partials {
  void* sums = nullptr;
  unsigned* counters = nullptr;  ///< Zero between calls.
};

/// The most groups of threads in one worker that add up their sums apart from each other.
inline constexpr int kMostConsumers = 8;

struct GemmParams {
  ChunkRows a;
  ChunkRows b;
  bool w_first = false;  ///< Whether A is W, so that a tile is a piece of Y transposed.
  EpilogueParams output;
  Schedule schedule;
  Partials partials;
};

}  // namespace gemmscope::gpu
