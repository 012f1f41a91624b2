#include "bench/run/progress.hpp"

#include <gtest/gtest.h>

namespace gemmscope {
namespace {

TEST(Progress, TimeLeftFollowsFromTheGroupsThatThisProcessHasDone) {
  Progress progress;
  EXPECT_EQ(progress.line(10, 500, "a", 100), "[11/500] a");
  EXPECT_EQ(progress.line(11, 500, "b", 101), "[12/500] b");
  EXPECT_EQ(progress.line(20, 500, "c", 105), "[21/500] c, about 4 min left");
  EXPECT_EQ(progress.line(490, 500, "d", 340), "[491/500] d, about 5 s left");
}

}  // namespace
}  // namespace gemmscope
