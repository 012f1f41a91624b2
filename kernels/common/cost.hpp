#pragma once

// The cost model that picks a tile and a schedule for a shape. It knows no shape by name.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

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
  int output_bytes = 4;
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
};

/// How many clusters of each size the GPU holds at once: 0 where there are none.
using ClusterOccupancy = std::array<int, 9>;

struct CostedSchedule {
  Schedule schedule;
  double clocks = 0;         ///< The time that the model expects.
  bool starts_early = true;  ///< Whether it should take its slots while the grid before still runs.
};

/// Every sensible schedule, the best first. Empty if the tiling does not suit the problem.
std::vector<CostedSchedule> schedules_for(const Extent& extent, const Tiling& tiling,
                                          const ClusterOccupancy& occupancy,
                                          const Machine& machine);

/// "", " split 4", " cluster 4" or " stream-K".
std::string suffix_of(const Schedule& schedule);

}  // namespace gemmscope::gpu
