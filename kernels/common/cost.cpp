#include "kernels/common/cost.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/common/placement.hpp"

namespace gemmscope::gpu {
namespace {

/// One operand under one schedule.
struct Side {
  double rows;
  double tile_rows;
  double across;     ///< How many workers' tiles need each of its rows.
  double width = 1;  ///< Of a row, against one of B.

  [[nodiscard]] double rows_per_step() const { return width * std::min(rows, tile_rows); }

  /// The rows that L2 sends out for one matrix.
  [[nodiscard]] double rows_sent() const { return rows * width * across; }

  /// The traffic if `together` of the tiles that need a row pass through K side by side.
  [[nodiscard]] double dram_bytes(double row_bytes, double together, double usable_cache) const {
    const double bytes = rows * width * row_bytes;
    const double spilled = std::clamp((bytes / usable_cache) - 1, 0.0, 1.0);
    return bytes * std::lerp(1, across / std::clamp(together, 1.0, across), spilled);
  }
};

class CostModel : CostInputs {
 public:
  CostModel(const CostInputs& inputs, const Costs& costs) : CostInputs(inputs), costs_(costs) {}

  [[nodiscard]] double clocks() const {
    // With experts, the number of tiles is only an estimate.
    const double waves = extent.ragged
                             ? std::max((1.0 * schedule.whole_tiles / schedule.workers) + 0.5, 1.0)
                             : ceil_div(schedule.whole_tiles, schedule.workers);
    const int shared = schedule.shared_tiles();
    const double pieces = waves + (shared > 0 ? 1 : 0) + (is_staggered(schedule) ? 1 : 0);
    const double products = phase(schedule.whole_tiles, waves * schedule.steps, schedule.workers) +
                            phase(shared, schedule.span, is_staggered(schedule) ? 1 : shared);
    const double ends = tiling.ping_pong ? soft_max({products, (pieces - 1) * store()}) + store() +
                                               costs_.piece_delay
                                         : products + (pieces * (costs_.piece_delay + store()));
    return costs_.start_delay + ends + ((tiling.cluster.size() - 1) * costs_.pair_delay) +
           ((per_sm_ - 1) * costs_.neighbour_delay) + reduction();
  }

 private:
  /// Limits overlap less well the closer they are.
  [[nodiscard]] double soft_max(std::initializer_list<double> times) const {
    double sum = 0;
    for (const double time : times) sum += std::pow(time, costs_.sharpness);
    return std::pow(sum, 1 / costs_.sharpness);
  }

  [[nodiscard]] double step() const {
    const double idle = std::max(1 - (1.0 * blocks_ / machine.sms), 0.0);
    const double slowness = (1 + (costs_.inefficiency * ((1 / tiling.efficiency) - 1))) *
                            (tiling.ping_pong ? costs_.ping_pong_cost : 1) *
                            (tiling.cluster.size() > 1 ? costs_.pair_cost : 1) /
                            (1 + (costs_.idle_gain * idle));
    const double rows = a_.rows_per_step() + b_.rows_per_step();
    const double clocks = soft_max({per_sm_ * area_ * tiling.depth / machine.fmas * slowness,
                                    per_sm_ * rows * row_bytes_ / schedule.steps / costs_.sm_rate,
                                    costs_.load_delay / tiling.stages, expansion()});
    if (!tiling.transposes || tiling.cluster.size() > 1) return clocks;
    return std::max(clocks, tiling.depth * costs_.transposed_delay);
  }

  /// Warps expand packed weights side by side. A few wait for their own results, and many for the
  /// integer units.
  [[nodiscard]] double expansion() const {
    if (tiling.a_width == 1) return 0;
    return tiling.depth * std::max(costs_.expand_delay * std::min(tiling.a_rows / 128.0, 1.0),
                                   tiling.a_rows / costs_.expand_rate);
  }

  /// DRAM is slower the shorter the runs that a step reads from each row. Packed rows have none.
  [[nodiscard]] double scattering() const {
    if (tiling.a_width != 1) return 1;
    return 1 + (costs_.short_run_cost * 128 / (tiling.depth * extent.element_bytes));
  }

  /// The rows that L2 is asked for, once the loads of each GPC are merged. A GPC's tiles are seldom
  /// an exact rectangle, so they reach one tile further each way.
  [[nodiscard]] double rows_asked() const {
    const Patch patch = patch_of(tiling, schedule);
    const auto merged = [&](const Side& side, double along, int tiles) {
      const double sharers = patch.a * patch.b / std::min<double>(along + 1, tiles);
      return side.rows_sent() / std::pow(std::max(sharers, 1.0), costs_.merging);
    };
    return merged(a_, patch.a, schedule.tiles_a) + merged(b_, patch.b, schedule.tiles_b);
  }

  /// Each worker takes `steps` of these tiles, and `in_step` tiles pass through K side by side.
  [[nodiscard]] double phase(int tiles, double steps, double in_step) const {
    const double row_clocks = row_bytes_ / (costs_.cache_rate * machine.sms);
    const bool aligned = extent.k * extent.element_bytes % 128 == 0;
    const double asked = in_step > 1 ? rows_asked() : a_.rows_sent() + b_.rows_sent();
    const double cache = asked * row_clocks * (aligned ? 1 : costs_.misaligned_cost) *
                         (schedule.clustered > 1 ? costs_.clustered_cost : 1);
    const double drag = costs_.cache_drag * row_clocks *
                        ((a_.rows_sent() / tiling.cluster.b) + (b_.rows_sent() / tiling.cluster.a));
    const double along_a = std::max(std::min<double>(in_step, schedule.group), in_step / a_.across);
    const double usable = costs_.usable_cache * machine.cache_bytes;
    const double dram = a_.dram_bytes(row_bytes_, in_step / schedule.group, usable) +
                        b_.dram_bytes(row_bytes_, along_a, usable);
    const double share = tiles / (a_.across * b_.across);
    return soft_max({steps * step(), share * cache,
                     share * dram * extent.from_dram * scattering() / machine.dram_bytes}) +
           (share * drag);
  }

  [[nodiscard]] double store_rate() const {
    switch (tiling.store) {
      case StoreRoute::plain:
        break;
      case StoreRoute::tma:
        return costs_.tma_store_rate;
      case StoreRoute::rows:
        return costs_.row_store_rate;
    }
    return costs_.plain_store_rate;
  }

  /// Of one tile.
  [[nodiscard]] double store() const {
    return per_sm_ * area_ *
           ((extent.output_bytes / store_rate()) + (extent.sigmoid ? costs_.sigmoid_delay : 0));
  }

  [[nodiscard]] double reduction() const {
    if (schedule.span == 0) return 0;
    const int parts = ceil_div(schedule.steps, schedule.span) + (is_staggered(schedule) ? 1 : 0);
    // SMs come in twos, so pairs of blocks that each fill one always find their places.
    const double crowd = owns_sm && schedule.clustered == 2
                             ? 0
                             : costs_.crowd_delay * schedule.workers / machine.sms;
    const double delay =
        schedule.clustered > 1 ? costs_.cluster_reduce_delay + crowd : costs_.cache_reduce_delay;
    const double rate = schedule.clustered > 1 ? costs_.cluster_part_rate : costs_.part_rate;
    // In a cluster, each worker reads the others' sums for its own share of the tile.
    const double share = 1.0 * ceil_div(tiling.store_groups, parts) / tiling.store_groups;
    const double read = schedule.clustered > 1 ? (parts - 1) * share : parts;
    return delay + (parts * costs_.part_delay) + (read * area_ * sizeof(float) / rate);
  }

  Costs costs_;
  Side a_{static_cast<double>(extent.a_rows), 1.0 * tiling.a_rows, 1.0 * schedule.tiles_b,
          tiling.a_width};
  Side b_{static_cast<double>(extent.b_rows), 1.0 * tiling.b_rows, 1.0 * schedule.tiles_a};
  double row_bytes_ = static_cast<double>(extent.k * extent.element_bytes);
  double area_ = a_.tile_rows * b_.tile_rows;
  int blocks_ = schedule.workers * tiling.cluster.size();
  double per_sm_ = ceil_div(blocks_, machine.sms);
};

}  // namespace

double clocks_for(const CostInputs& inputs, const Costs& costs) {
  return CostModel(inputs, costs).clocks();
}

}  // namespace gemmscope::gpu
