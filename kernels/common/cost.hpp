#pragma once

// The cost model: how long a tile and a schedule should take on a shape. It knows no shape by name.

#include <cstdint>

#include "kernels/common/costs.hpp"
#include "kernels/common/schedule.hpp"

namespace gemmscope::gpu {

/// A GPU, with rates counted per SM clock.
struct Machine {
  int sms = 1;
  double fmas = 128;        ///< Of one SM, on the unit in question.
  double dram_bytes = 100;  ///< Of the whole card.
  double cache_bytes = 0;
};

/// A problem as a kernel sees it.
struct Extent {
  std::int64_t a_rows = 1;
  std::int64_t b_rows = 1;
  std::int64_t k = 1;
  int element_bytes = 4;
  int output_bytes = 4;  ///< That the epilogue moves for each sum.
  std::int64_t matrices = 1;
  bool sigmoid = false;  ///< Its epilogue has a GELU or a SiLU.
  bool ragged = false;   ///< Its sides are those of a typical expert, so no tile can be shared.
  double from_dram = 1;  ///< The share of matrices that are not in L2 from the one before.
};

/// How sums reach Y.
enum class StoreRoute : std::uint8_t {
  plain,  ///< One thread at a time, in any type and with any epilogue.
  tma,
  rows,  ///< A warp stores its own rows of 16-bit numbers.
};

/// What one block computes, and how well.
struct Tiling {
  int a_rows = 1;
  int b_rows = 1;
  int depth = 1;          ///< The elements of K in one step.
  int stages = 2;         ///< The steps that shared memory holds.
  double efficiency = 1;  ///< The share of the unit's peak that its main loop reaches.
  Cluster cluster;
  bool joins_clusters = false;  ///< Whether the parts of a tile can be reduced in shared memory.
  double a_width = 1;           ///< The bytes of a row of A over those of a row of B.
  bool ping_pong = false;       ///< One tile is stored while the next multiplies. None is shared.
  StoreRoute store = StoreRoute::plain;
  int store_groups = 1;     ///< Of threads, each of which stores its part of a tile by itself.
  bool transposes = false;  ///< Whether it reads an operand transposed.
};

/// All that the model is told about one way to run a problem.
struct CostInputs {
  Extent extent;
  Tiling tiling;
  Schedule schedule;
  Machine machine;
  bool owns_sm = true;  ///< No two of its blocks fit one SM.
};

/// In SM clocks.
double clocks_for(const CostInputs& inputs, const Costs& costs);

/// Whether workers' spans start at different steps of their tiles, as in stream-K.
constexpr bool is_staggered(const Schedule& schedule) {
  return schedule.span > 0 && schedule.pitch % schedule.span != 0;
}

}  // namespace gemmscope::gpu
