// Which schedules are paced, and how fast.

#include "kernels/common/pace.hpp"

#include <gtest/gtest.h>

namespace gemmscope::gpu {
namespace {

class Pace : public testing::Test {
 protected:
  [[nodiscard]] int pace() const { return pace_of(layer, tiling, schedule, peak, 50 << 20); }
  [[nodiscard]] double microseconds(int steps) const {
    return 1e-3 * steps * pace() / kTicksPerNanosecond;
  }

  Extent layer{.a_rows = 8192, .b_rows = 16, .k = 27648, .element_bytes = 2};
  Tiling tiling{.a_rows = 64, .b_rows = 16, .depth = 256};
  Schedule schedule{.tiles_a = 128, .steps = 108, .workers = 128, .whole_tiles = 128};
  double peak = 4.8e12;
};

// The operands are 453.9 MB, which the peak would move in 94.6 microseconds.
TEST_F(Pace, SpreadsTheOperandsOverEachWorkersSteps) {
  EXPECT_NEAR(microseconds(108), 101.06, 0.02);
  schedule = {.tiles_a = 64, .steps = 108, .workers = 128, .whole_tiles = 0, .span = 54};
  EXPECT_NEAR(microseconds(54), 101.06, 0.02);
}

TEST_F(Pace, CountsPackedWeightsByTheirOwnBytes) {
  tiling.a_width = 0.25;
  EXPECT_NEAR(microseconds(108), 26.16, 0.02);
}

TEST_F(Pace, LeavesAloneWhatTheCacheMightHold) {
  layer.k = 4096;
  EXPECT_EQ(pace(), 0);
}

TEST_F(Pace, LeavesAloneASecondWave) {
  schedule.workers = 100;
  EXPECT_EQ(pace(), 0);
  schedule.whole_tiles = 100;
  schedule.span = 36;
  EXPECT_EQ(pace(), 0);
}

TEST_F(Pace, LeavesAloneBlocksThatShareRows) {
  tiling.cluster = {1, 2};
  EXPECT_EQ(pace(), 0);
  tiling.cluster = {};
  schedule.tiles_a = 64;
  schedule.tiles_b = 2;
  EXPECT_EQ(pace(), 0);
}

TEST_F(Pace, NeedsAKnownPeak) {
  peak = 0;
  EXPECT_EQ(pace(), 0);
}

}  // namespace
}  // namespace gemmscope::gpu
