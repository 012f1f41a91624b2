#include "kernels/common/cost.hpp"

#include <algorithm>
#include <cmath>

namespace gemmscope::gpu {
namespace {

constexpr std::int64_t kLargestIndex = std::int64_t{1} << 29;

// Blocks are dealt out in turn to the GPU's groups of SMs (GPCs). With bands a multiple of this
// wide, the tiles that need the same rows of A tend to land in one group, and so on one half of L2.
constexpr double kGpcs = 8;
constexpr int kFewSharers = 6;

// A grid that starts early beside one that fills most of the GPU gets whichever SMs are free first,
// and reads DRAM up to a third slower for it. Only a brief call gains more than that loses.
constexpr double kBriefClocks = 25000;

// These were fitted to timings on an H100 and an H200, for the order that they put plans in.
// Delays are in SM clocks, and rates in bytes per clock and SM.
constexpr double kLoadDelay = 2620;           // Of a stage, with DRAM busy.
constexpr double kPieceDelay = 1680;          // To fill and drain the ring.
constexpr double kPairDelay = 790;            // To start and end a pair of blocks.
constexpr double kNeighbourDelay = 1020;      // For each further block on an SM.
constexpr double kCacheReduceDelay = 3620;    // To add up the parts of a tile in L2,
constexpr double kClusterReduceDelay = 1400;  // or in a cluster,
constexpr double kCrowdDelay = 2330;          // and more once clusters must cover the whole GPU.
constexpr double kPartDelay = 37;
constexpr double kSmRate = 51.5;
constexpr double kCacheRate = 76;
constexpr double kPartRate = 27;
constexpr double kStoreRate = 6.4;
constexpr double kMisalignedCost = 2.7;  // Of rows that do not start on a cache line.
constexpr double kCacheDrag = 0.042;     // The share of L2's time that nothing else hides.
constexpr double kUsableCache = 0.27;    // The share of L2 that one operand can count on.

/// Limits overlap less well the closer they are.
double soft_max(std::initializer_list<double> times) {
  constexpr double kSharpness = 5;
  double sum = 0;
  for (const double time : times) sum += std::pow(time, kSharpness);
  return std::pow(sum, 1 / kSharpness);
}

/// One operand under one schedule.
struct Side {
  double rows;
  double tile_rows;
  double across;  ///< How many workers' tiles need each of its rows.
  bool multicast;
  double width = 1;  ///< Of a row, against one of B.

  /// What a block's load counts as. Multicast saves most when few pairs want the same rows: the
  /// hardware seems to merge plain loads of one line, but not multicast ones.
  [[nodiscard]] double rows_per_step() const {
    return width * std::min(rows, tile_rows) *
           (multicast ? std::min(0.24 + 0.235 * std::log2(across), 1.0) : 1);
  }

  /// The rows that L2 sends out in all.
  [[nodiscard]] double rows_sent() const { return rows * width * across; }

  /// The traffic if `together` of the tiles that need a row pass through K side by side.
  [[nodiscard]] double dram_bytes(double row_bytes, double together, const Machine& machine) const {
    const double bytes = rows * width * row_bytes;
    const double spilled = std::clamp(bytes / (kUsableCache * machine.cache_bytes) - 1, 0.0, 1.0);
    return bytes * std::lerp(1, across / std::clamp(together, 1.0, across), spilled);
  }
};

bool staggered(const Schedule& schedule) {
  return schedule.span > 0 && schedule.pitch % schedule.span != 0;
}

double reduction_clocks(const Schedule& schedule, double tile_area, bool owns_sm,
                        const Machine& machine) {
  if (schedule.span == 0) return 0;
  const int parts = ceil_div(schedule.steps, schedule.span) + (staggered(schedule) ? 1 : 0);
  // SMs come in twos, so pairs of blocks that each fill one always find their places.
  const double crowd =
      owns_sm && schedule.clustered == 2 ? 0 : kCrowdDelay * schedule.workers / machine.sms;
  const double delay = schedule.clustered > 1 ? kClusterReduceDelay + crowd : kCacheReduceDelay;
  return delay + parts * (kPartDelay + tile_area * sizeof(float) / kPartRate);
}

double clocks_for(const Extent& extent, const Tiling& tiling, const Schedule& schedule,
                  bool owns_sm, const Machine& machine) {
  const Side a{static_cast<double>(extent.a_rows), 1.0 * tiling.a_rows, 1.0 * schedule.tiles_b,
               tiling.cluster.b > 1, tiling.a_width};
  const Side b{static_cast<double>(extent.b_rows), 1.0 * tiling.b_rows, 1.0 * schedule.tiles_a,
               tiling.cluster.a > 1};
  const std::int64_t whole_row = extent.k * extent.element_bytes;
  const auto row_bytes = static_cast<double>(whole_row);
  const double tile_area = a.tile_rows * b.tile_rows;
  const double per_sm = ceil_div(schedule.workers * tiling.cluster.size(), machine.sms);
  const double waves = ceil_div(schedule.whole_tiles, schedule.workers);

  const double step = soft_max(
      {per_sm * tile_area * tiling.depth / (machine.fmas * tiling.efficiency),
       per_sm * (a.rows_per_step() + b.rows_per_step()) * row_bytes / schedule.steps / kSmRate,
       kLoadDelay / tiling.stages});
  const double row_clocks = row_bytes / (kCacheRate * machine.sms);
  const double cache =
      (a.rows_sent() + b.rows_sent()) * row_clocks * (whole_row % 128 == 0 ? 1 : kMisalignedCost);
  const double drag = kCacheDrag * row_clocks *
                      (a.rows_sent() / tiling.cluster.b + b.rows_sent() / tiling.cluster.a);
  // Each worker takes `steps` of these tiles, and `in_step` tiles pass through K side by side.
  const auto phase = [&](int tiles, double steps, double in_step) {
    const double along_a = std::max(std::min<double>(in_step, schedule.group), in_step / a.across);
    const double dram = a.dram_bytes(row_bytes, in_step / schedule.group, machine) +
                        b.dram_bytes(row_bytes, along_a, machine);
    const double share = tiles / (a.across * b.across);
    return soft_max({steps * step, share * cache, share * dram / machine.dram_bytes}) +
           share * drag;
  };

  const int shared = schedule.shared_tiles();
  const double pieces = waves + (shared > 0 ? 1 : 0) + (staggered(schedule) ? 1 : 0);
  return phase(schedule.whole_tiles, waves * schedule.steps, schedule.workers) +
         phase(shared, schedule.span, staggered(schedule) ? 1 : shared) +
         pieces * (kPieceDelay + per_sm * tile_area * extent.output_bytes / kStoreRate) +
         (tiling.cluster.size() - 1) * kPairDelay + (per_sm - 1) * kNeighbourDelay +
         reduction_clocks(schedule, tile_area, owns_sm, machine);
}

/// The width of the bands that tiles are visited in.
int group_for(const Schedule& schedule, const Tiling& tiling, int slots) {
  // A few blocks that need the same rows of A do best side by side. So do more, where no band can
  // be as wide as there are GPCs.
  const std::int64_t sharers =
      std::int64_t{schedule.tiles_b} * tiling.cluster.b * schedule.clustered;
  if (sharers <= kFewSharers || (schedule.tiles_a < kGpcs && schedule.tiles_b <= 2 * kGpcs))
    return 1;
  const double square = std::sqrt(1.0 * slots * tiling.b_rows * tiling.cluster.b /
                                  (tiling.a_rows * tiling.cluster.a));
  return std::min(static_cast<int>(kGpcs * std::max(1.0, std::round(square / kGpcs))),
                  schedule.tiles_a);
}

}  // namespace

std::vector<CostedSchedule> schedules_for(const Extent& extent, const Tiling& tiling,
                                          const ClusterOccupancy& occupancy,
                                          const Machine& machine) {
  const int workers = occupancy.at(tiling.cluster.size());
  // A pair whose second block never has a tile would only waste an SM.
  if (workers == 0 || extent.a_rows <= std::int64_t{tiling.a_rows} * (tiling.cluster.a - 1) ||
      extent.b_rows <= std::int64_t{tiling.b_rows} * (tiling.cluster.b - 1)) {
    return {};
  }
  const int a_rows = tiling.a_rows * tiling.cluster.a;
  const int b_rows = tiling.b_rows * tiling.cluster.b;
  const auto tiles_a = ceil_div<std::int64_t>(extent.a_rows, a_rows);
  const auto tiles_b = ceil_div<std::int64_t>(extent.b_rows, b_rows);
  if (tiles_a * tiles_b > kLargestIndex) return {};
  const auto tiles = static_cast<int>(tiles_a * tiles_b);
  const auto steps = static_cast<int>(ceil_div<std::int64_t>(extent.k, tiling.depth));
  const Schedule whole{.tiles_a = static_cast<int>(tiles_a),
                       .tiles_b = static_cast<int>(tiles_b),
                       .steps = steps,
                       .workers = std::min(workers, tiles),
                       .whole_tiles = tiles,
                       .pitch = steps};

  std::vector<CostedSchedule> plans;
  const auto offer = [&](Schedule schedule) {
    schedule.group = group_for(schedule, tiling, workers);
    const double clocks =
        clocks_for(extent, tiling, schedule, occupancy[1] <= machine.sms, machine);
    const double filled = 1.0 * schedule.workers / workers;
    schedule.invites_next = clocks < kBriefClocks || filled <= 0.5 || filled >= 0.9;
    // With a slot to spare on every SM, early blocks would double up on those that are free first.
    const bool underfilled = schedule.workers * tiling.cluster.size() + machine.sms <= occupancy[1];
    plans.push_back({schedule, clocks, clocks < kBriefClocks || !underfilled});
  };
  offer(whole);

  const int rest = tiles % workers;
  const auto share = [&](int span, int pitch) {
    Schedule schedule = whole;
    schedule.whole_tiles = tiles - rest;
    schedule.span = span;
    schedule.pitch = pitch;
    schedule.workers = tiles > workers ? workers : ceil_div(rest * pitch, span);
    offer(schedule);
    const auto parts = static_cast<std::size_t>(pitch / span);
    if (tiling.joins_clusters && pitch % span == 0 && parts < occupancy.size() &&
        tiles <= std::min(occupancy.at(parts), rest)) {
      schedule.clustered = pitch / span;
      offer(schedule);
    }
  };
  if (rest > 0 && std::int64_t{steps} * workers <= kLargestIndex) {
    int last_span = steps;
    for (int parts = 2; parts <= workers / rest; ++parts) {
      const int span = ceil_div(steps, parts);
      if (span < last_span) share(span, span * ceil_div(steps, span));
      last_span = span;
    }
    const int even = ceil_div(rest * steps, workers);
    if (even < last_span) share(even, steps);
  }
  std::ranges::stable_sort(plans, {}, &CostedSchedule::clocks);
  return plans;
}

std::string suffix_of(const Schedule& schedule) {
  if (schedule.span == 0) return "";
  if (staggered(schedule)) return " stream-K";
  return (schedule.clustered > 1 ? " cluster " : " split ") +
         std::to_string(schedule.pitch / schedule.span);
}

}  // namespace gemmscope::gpu
