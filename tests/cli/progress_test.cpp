#include "bench/progress.hpp"

#include <gtest/gtest.h>

namespace gemmscope {
namespace {

TEST(Progress, TimeLeftFollowsFromTheGroupsThatThisProcessHasDone) {
  Progress progress(true);
  EXPECT_EQ(progress.line(10, 500, "a", 100), "[11/500] a");
  EXPECT_EQ(progress.line(11, 500, "b", 101), "[12/500] b");
  EXPECT_EQ(progress.line(20, 500, "c", 105), "[21/500] c, about 4 min left");
  EXPECT_EQ(progress.line(490, 500, "d", 340), "[491/500] d, about 5 s left");
}

TEST(Progress, ALongStudyLogsALineEveryHalfMinute) {
  for (const auto& [groups, lines] : {std::pair{500U, 17}, {20U, 20}}) {
    Progress progress(false);
    int count = 0;
    for (unsigned done = 0; done < groups; ++done) {
      if (progress.line(done, groups, "a", done)) ++count;
    }
    EXPECT_EQ(count, lines);
  }
}

}  // namespace
}  // namespace gemmscope
