#include "kernels/common/cost.hpp"

#include <algorithm>
#include <cmath>

namespace gemmscope::gpu {
namespace {

constexpr std::int64_t kLargestIndex = std::int64_t{1} << 29;

// In SM clocks, and in bytes per clock and SM.
constexpr double kLoadLatency = 1400;
constexpr double kMeetLatency = 2200;
constexpr double kSmBytes = 52;
constexpr double kCacheBytes = 26;
constexpr double kStoreBytes = 32;
constexpr double kUsableCache = 0.35;

/// Limits overlap less well the closer they are.
double soft_max(std::initializer_list<double> times) {
  constexpr double kSharpness = 8;
  double sum = 0;
  for (const double time : times) sum += std::pow(time, kSharpness);
  return std::pow(sum, 1 / kSharpness);
}

/// How many times DRAM delivers an operand that `tiles_across` tiles each need, `together` of
/// them at the same moment.
double reads_of(double bytes, double tiles_across, double together, const Machine& machine) {
  if (bytes < kUsableCache * machine.cache_bytes) return 1;
  return std::max(1.0, tiles_across / together);
}

double clocks_for(const Extent& extent, const Tiling& tiling, const Schedule& schedule,
                  const Machine& machine) {
  const double tiles = 1.0 * schedule.tiles_a * schedule.tiles_b;
  const double waves = ceil_div(schedule.whole_tiles, schedule.workers);
  const double steps = waves * schedule.steps + schedule.span;
  const bool staggered = schedule.span > 0 && schedule.pitch % schedule.span != 0;
  const double neighbours = ceil_div(schedule.workers * tiling.cluster.size(), machine.sms);

  // Rows past a matrix's edge cost arithmetic and no traffic.
  const auto a_total = static_cast<double>(extent.a_rows);
  const auto b_total = static_cast<double>(extent.b_rows);
  const double a_rows = a_total / schedule.tiles_a / tiling.cluster.a;
  const double b_rows = b_total / schedule.tiles_b / tiling.cluster.b;
  const auto row_bytes = static_cast<double>(extent.k * extent.element_bytes);
  const double depth_bytes = row_bytes / schedule.steps;
  const double tile_area = 1.0 * tiling.a_rows * tiling.b_rows;

  const double math = tile_area * tiling.depth / (machine.fmas * tiling.efficiency);
  const double step = soft_max({neighbours * math,
                                neighbours * (a_rows + b_rows) * depth_bytes / kSmBytes,
                                kLoadLatency / tiling.stages});
  const double cache =
      tiles * (a_rows * tiling.cluster.a + b_rows * tiling.cluster.b) * row_bytes / (kCacheBytes * machine.sms);

  const double in_step = staggered ? schedule.whole_tiles / tiles : 1;
  const auto traffic = [&](double rows, double across, double together) {
    const double bytes = rows * row_bytes;
    return bytes * (in_step * reads_of(bytes, across, together, machine) +
                    (1 - in_step) * reads_of(bytes, across, 1, machine));
  };
  const double dram =
      (traffic(a_total, schedule.tiles_b, std::max(1.0, 1.0 * schedule.workers / schedule.group)) +
       traffic(b_total, schedule.tiles_a, schedule.group)) /
      machine.dram_bytes;

  const double pieces = waves + ceil_div(schedule.span, schedule.pitch) + (staggered ? 1 : 0);
  double ends = pieces * (kLoadLatency + tile_area * extent.output_bytes / kStoreBytes);
  if (schedule.span > 0) {
    const double parts = ceil_div(schedule.steps, schedule.span) + (staggered ? 1 : 0);
    ends += (schedule.clustered > 1 ? 600 : kMeetLatency) + parts * (40 + tile_area * sizeof(float) / kStoreBytes);
  }
  return soft_max({steps * step, cache, dram}) + ends;
}

}  // namespace

std::vector<Plan> plans_for(const Extent& extent, const Tiling& tiling, const Room& room,
                            const Machine& machine) {
  const int workers = room.at(tiling.cluster.size());
  if (workers == 0) return {};
  const int a_rows = tiling.a_rows * tiling.cluster.a;
  const int b_rows = tiling.b_rows * tiling.cluster.b;
  const auto tiles_a = ceil_div<std::int64_t>(extent.a_rows, a_rows);
  const auto tiles_b = ceil_div<std::int64_t>(extent.b_rows, b_rows);
  if (tiles_a * tiles_b > kLargestIndex) return {};
  const auto tiles = static_cast<int>(tiles_a * tiles_b);
  const auto steps = static_cast<int>(ceil_div<std::int64_t>(extent.k, tiling.depth));
  const double square = std::sqrt(1.0 * workers * b_rows / a_rows);
  const double group = std::max(square, 1.0 * workers / static_cast<double>(tiles_b));
  const Schedule whole{
      .tiles_a = static_cast<int>(tiles_a),
      .tiles_b = static_cast<int>(tiles_b),
      .steps = steps,
      .group = static_cast<int>(std::clamp<std::int64_t>(std::lround(group), 1, tiles_a)),
      .workers = std::min(workers, tiles),
      .whole_tiles = tiles,
      .pitch = steps};

  std::vector<Plan> plans;
  const auto offer = [&](const Schedule& schedule) {
    plans.push_back({schedule, clocks_for(extent, tiling, schedule, machine)});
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
    if (tiling.joins_clusters && pitch % span == 0 && parts < room.size() &&
        tiles <= std::min(room.at(parts), rest)) {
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
  std::ranges::stable_sort(plans, {}, &Plan::clocks);
  return plans;
}

std::string suffix_of(const Schedule& schedule) {
  if (schedule.span == 0) return "";
  if (schedule.pitch % schedule.span != 0) return " stream-K";
  return (schedule.clustered > 1 ? " cluster " : " split ") + std::to_string(schedule.pitch / schedule.span);
}

}  // namespace gemmscope::gpu
