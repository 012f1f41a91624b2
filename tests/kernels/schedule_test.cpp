// Every plan that the cost model offers must cover each step of each tile exactly once.

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "kernels/common/schedules.hpp"

namespace gemmscope::gpu {
namespace {

constexpr Machine kHopper{.sms = 132, .fmas = 1893, .dram_bytes = 1557, .cache_bytes = 50 << 20};
constexpr ClusterOccupancy kOccupancy{0, 132, 66, 40, 30, 24, 20, 16, 14};
constexpr Tiling kLarge{128, 256, 64, 4, 0.87, {}, true};
constexpr Tiling kSmall{16, 16, 256, 6, 0.15, {}, true};

Extent extent(std::int64_t a, std::int64_t b, std::int64_t k) { return {a, b, k, 2, 2}; }

struct Part {
  Piece piece;
  SplitK share;
};

std::map<int, std::vector<Part>> parts_by_tile(const Scheduler& schedule) {
  std::map<int, std::vector<Part>> tiles;
  for (int worker = 0; worker < schedule.workers; ++worker) {
    for (int index = 0; !schedule.piece(worker, index).empty(); ++index) {
      const Piece piece = schedule.piece(worker, index);
      tiles[piece.tile].push_back({piece, schedule.share(worker, piece.tile)});
      if (schedule.clustered > 1) {
        EXPECT_EQ(index, 0);
        EXPECT_EQ(piece.tile, worker / schedule.clustered);
      }
    }
  }
  return tiles;
}

void expect_sound(const Schedule& planned) {
  const Scheduler schedule(planned);
  const auto tiles = parts_by_tile(schedule);
  ASSERT_EQ(tiles.size(), schedule.tiles_a * schedule.tiles_b * schedule.matrices);
  std::set<std::tuple<int, int, int>> places;
  std::set<int> slots;
  for (const auto& [tile, parts] : tiles) {
    const Place place = schedule.place(tile);
    ASSERT_TRUE(place.a >= 0 && place.a < schedule.tiles_a);
    ASSERT_TRUE(place.b >= 0 && place.b < schedule.tiles_b);
    ASSERT_TRUE(place.matrix >= 0 && place.matrix < schedule.matrices);
    ASSERT_TRUE(places.emplace(place.a, place.b, place.matrix).second);
    int step = 0;
    int number = 0;
    for (const auto& [piece, share] : parts) {
      ASSERT_EQ(std::exchange(step, piece.last), piece.first);
      ASSERT_EQ(share.part, number++);
      ASSERT_EQ(share.parts, parts.size());
      if (share.parts == 1 || schedule.clustered > 1) continue;
      ASSERT_LT(share.counter, schedule.shared_tiles());
      ASSERT_LT(share.first_slot + share.part, schedule.slots());
      ASSERT_TRUE(slots.insert(share.first_slot + share.part).second);
    }
    ASSERT_EQ(step, schedule.steps);
  }
}

TEST(Schedule, EveryPlanCoversEachStepOnce) {
  std::set<std::string> kinds;
  for (const int workers : {1, 24, 132}) {
    ClusterOccupancy occupancy = kOccupancy;
    occupancy[1] = workers;
    for (const std::int64_t a : {1, 129, 1000, 8192, 17000}) {
      for (const std::int64_t b : {1, 257, 2049}) {
        for (const std::int64_t k : {1, 65, 450, 27648}) {
          for (const CostedSchedule& plan :
               schedules_for(extent(a, b, k), kLarge, occupancy, kHopper)) {
            const std::string suffix = suffix_of(plan.schedule);
            SCOPED_TRACE(testing::Message() << a << 'x' << b << 'x' << k << suffix);
            ASSERT_LE(plan.schedule.workers, workers);
            ASSERT_NO_FATAL_FAILURE(expect_sound(plan.schedule));
            kinds.insert(suffix.substr(0, 4));
          }
        }
      }
    }
  }
  EXPECT_EQ(kinds, (std::set<std::string>{"", " clu", " spl", " str"}));
}

TEST(Schedule, EveryPlanOfABatchCoversEachStepOnce) {
  for (const std::int64_t matrices : {2, 7, 133}) {
    Extent batch = extent(1300, 600, 4000);
    batch.matrices = matrices;
    for (const CostedSchedule& plan : schedules_for(batch, kLarge, kOccupancy, kHopper)) {
      ASSERT_NO_FATAL_FAILURE(expect_sound(plan.schedule)) << matrices;
    }
  }
}

TEST(Divisor, AgreesWithDivisionAroundEveryKindOfEdge) {
  constexpr int kMost = std::numeric_limits<int>::max();
  for (const int by : {1, 2, 3, 7, 132, 641, 65535, 65536, 65537, (1 << 30) + 1, kMost}) {
    const int top = kMost / by * by;
    for (const int value : {0, 1, by - 1, by, top - 1, top, kMost - 1, kMost}) {
      EXPECT_EQ(value / Divisor(by), value / by) << value << " / " << by;
    }
  }
}

Scheduler best(const Extent& problem, const Tiling& tiling) {
  return Scheduler(schedules_for(problem, tiling, kOccupancy, kHopper).front().schedule);
}

TEST(CostModel, ALongGridWithSeatsToSpareDoesNotStartEarly) {
  const auto starts_early = [](const Extent& problem, int slots) {
    const auto plans = schedules_for(problem, kLarge, {0, slots}, kHopper);
    return std::ranges::find(plans, 0,
                             [](const CostedSchedule& plan) { return plan.schedule.span; })
        ->starts_early;
  };
  EXPECT_FALSE(starts_early(extent(2048, 2048, 8192), 264));
  EXPECT_TRUE(starts_early(extent(2048, 2048, 8192), 132));
  EXPECT_TRUE(starts_early(extent(128, 256, 64), 264));
}

TEST(CostModel, SharesOutAFewLongTiles) {
  EXPECT_GT(best(extent(1024, 256, 27648), kLarge).workers, 64);
  EXPECT_GT(best(extent(16, 10, 8192), kSmall).clustered, 1);
}

TEST(CostModel, KeepsTilesWholeWhenWavesAreNearlyFull) {
  EXPECT_EQ(best(extent(8192, 512, 27648), kLarge).span, 0);
  EXPECT_EQ(best(extent(8192, 4096, 27648), kLarge).span, 0);
}

TEST(CostModel, SharesTheTileThatWouldHaveAWaveToItself) {
  const Scheduler schedule = best(extent(128 * 133L, 256, 16384), kLarge);
  EXPECT_EQ(schedule.whole_tiles, 132);
  EXPECT_LT(schedule.span, schedule.steps / 4);
}

TEST(CostModel, PutsAFewTilesWithTheSameRowsOfASideBySide) {
  const Scheduler few = best(extent(5120, 3L * 256, 64), kLarge);
  EXPECT_EQ(few.place(2).a, few.place(0).a);
  const Scheduler many = best(extent(8192, 8192, 64), kLarge);
  EXPECT_EQ(many.place(8).a, 8);
  EXPECT_EQ(many.place(8).b, 0);
}

TEST(CostModel, OnlyShortStepsAreSlowerOnTransposedOperands) {
  const auto slowdown = [](Tiling tiling) {
    const auto clocks = [&] {
      return schedules_for(extent(512, 2048, 4096), tiling, kOccupancy, kHopper, kHopperCosts)
          .front()
          .clocks;
    };
    const double plain = clocks();
    tiling.transposes = true;
    return clocks() / plain;
  };
  EXPECT_GT(slowdown({64, 128, 64, 8, 0.87}), 1.02);
  EXPECT_EQ(slowdown(kLarge), 1);
}

TEST(CostModel, APairsFasterLoopPaysOnlyInALongCall) {
  const auto pair_over_lone = [](const Extent& sizes) {
    const auto clocks = [&](Cluster cluster, double gain) {
      Tiling tiling = kLarge;
      tiling.cluster = cluster;
      tiling.efficiency *= gain;
      return schedules_for(sizes, tiling, kOccupancy, kHopper, kHopperCosts).front().clocks;
    };
    return clocks({2, 1}, 1.015) / clocks({1, 1}, 1);
  };
  EXPECT_GT(pair_over_lone(extent(2048, 2048, 2048)), 1);
  EXPECT_LT(pair_over_lone(extent(4096, 8192, 16384)), 1);
}

TEST(CostModel, OffersNothingThatItCannotNumberOrFit) {
  EXPECT_TRUE(schedules_for(extent(1 << 30, 1 << 30, 8), kSmall, kOccupancy, kHopper).empty());
  EXPECT_TRUE(schedules_for(extent(64, 64, 64), kLarge, ClusterOccupancy{}, kHopper).empty());
  for (const CostedSchedule& plan :
       schedules_for(extent(16, 16, 1 << 30), kSmall, kOccupancy, kHopper)) {
    expect_sound(plan.schedule);
  }
}

}  // namespace
}  // namespace gemmscope::gpu
