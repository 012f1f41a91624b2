#include <gtest/gtest.h>

#include <vector>

#include "support/devices.hpp"

namespace gemmscope::test {
namespace {

TEST(BurstTimer, WithoutAGraphEachReplayMakesTheCallsAndTheyMayWait) {
  const RealDevice& gpu = real_device(Backend::cuda);
  if (!gpu.device) GTEST_SKIP() << gpu.why_absent;
  Device& device = *gpu.device;
  const Buffer byte = device.allocate(1);
  for (const bool spaced : {false, true}) {
    std::vector<int> seen;
    const Call waits = [&](int index, Stream /*stream*/) {
      std::byte back{};
      device.fill(byte.get(), static_cast<std::byte>(index), 1);
      device.download(&back, byte.get(), 1);
      seen.push_back(static_cast<int>(back));
    };
    const Burst burst = device.record(waits, 3, {.cold = true, .spaced = spaced, .graph = false});
    EXPECT_GT(burst(), 0);
    EXPECT_GT(burst(), 0);
    EXPECT_EQ(seen, std::vector({0, 1, 2, 0, 1, 2}));
  }
}

}  // namespace
}  // namespace gemmscope::test
