// NVML's counter on a real GPU.

#include <gtest/gtest.h>

#include "core/errors.hpp"
#include "measure/meter.hpp"
#include "support/devices.hpp"

namespace gemmscope::test {
namespace {

TEST(GpuEnergy, TheCounterAgreesWithThePowerSensorAndWithItself) {
  const RealDevice& real = real_device(Backend::cuda);
  if (!real.device) GTEST_SKIP() << real.why_absent;
  Device& gpu = *real.device;
  try {
    gpu.joules();
  } catch (const Unsupported& reason) {
    GTEST_SKIP() << reason.what();
  }
  constexpr std::size_t kCount = std::size_t{1} << 26;
  constexpr int kCalls = 32;
  const Buffer from = gpu.allocate(kCount * sizeof(float));
  const Buffer to = gpu.allocate(kCount * sizeof(float));
  gpu.fill(from.get(), std::byte{0x3C}, kCount * sizeof(float));
  const Burst burst = gpu.record(
      [&](int, Stream) { gpu.convert(to.get(), Type::tf32, from.get(), Type::f32, kCount); },
      kCalls, {});
  const Energy first = measure_energy(gpu, burst, kCalls, 2);
  const Energy second = measure_energy(gpu, burst, kCalls, 2);
  EXPECT_NEAR(second.joules / first.joules, 1, 0.05);
  EXPECT_NEAR(second.sampled_watts.value_or(second.watts) / second.watts, 1, 0.05);
}

}  // namespace
}  // namespace gemmscope::test
