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
struct Matrix {
  const void* data = nullptr;
  int rows = 0;
  int chunks = 0;      ///< Of one row.
  int pitch = chunks;  ///< From one row to the next.
};

/// Y, and what happens to a sum on its way there.
struct Output {
  void* y = nullptr;
  const float* bias = nullptr;
  int m = 0;
  int n = 0;
  bool wide = true;  ///< Of 32 bits, and not 16.
  bool relu = false;
  bool raw = false;         ///< Integer sums are stored as they are.
  bool row_scales = false;  ///< Or else X's first scale and zero point are those of every row.
  Scales scales;
};

inline Output output_of(const Problem& problem, const Operands& operands) {
  return {.y = operands.y,
          .bias = problem.epilogue == Epilogue::none ? nullptr : operands.bias,
          .m = static_cast<int>(problem.m),
          .n = static_cast<int>(problem.n),
          .wide = size_of(problem.output) == 4,
          .relu = problem.epilogue == Epilogue::bias_relu,
          .raw = problem.output == Type::i32,
          .row_scales = problem.row_scales,
          .scales = operands.scales};
}

/// Where the workers of shared tiles leave their sums.
struct Partials {
  void* sums = nullptr;
  unsigned* counters = nullptr;  ///< Zero between calls.
};

/// The most groups of threads in one worker that add up their sums apart from each other.
inline constexpr int kMostTeams = 8;

struct Job {
  Matrix a;
  Matrix b;
  bool w_first = false;  ///< Whether A is W, so that a tile is a piece of Y transposed.
  Output output;
  Schedule schedule;
  Partials partials;
};

}  // namespace gemmscope::gpu
