// Timing, on a device whose clock the test writes.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/errors.hpp"
#include "support/planted.hpp"

namespace gemmscope::test {
namespace {

using testing::HasSubstr;

constexpr Shape kFewestElements{2, 2, 4};

class Timed : public Stage {
 protected:
  /// A right kernel that tells `see` of each call.
  void add_watched(const std::string& name, double seconds,
                   const std::function<void(const Operands&)>& see) {
    add(name, {{.seconds = seconds, .around = [=](auto&, const Operands& data, int, auto& compute) {
                  compute();
                  see(data);
                }}});
  }
};

TEST_F(Timed, GivesTheDeviceTimeOfOneCallFromShortBursts) {
  add("quick", {{.seconds = 30e-6}});
  device.eviction_seconds = 1e-3;
  const std::vector<Row> rows = run(kFewestElements);
  EXPECT_NEAR(rows.at(0).time_us(), 1000, 1e-3);
  EXPECT_NEAR(rows.at(1).time_us(), 30, 1e-3);
  EXPECT_EQ(rows.at(1).samples.size(), 9);
  EXPECT_EQ(rows.at(1).samples.at(0).calls, 67);
  EXPECT_LT(device.longest_burst, 3.1e-3);
}

TEST_F(Timed, ACallGainsNothingFromItsNeighboursUnlessBackToBack) {
  add("early", {{.seconds = 10e-6}});
  device.overlap_seconds = 1e-6;
  options.precisions = {"fp32"};
  const auto study = [&] {
    return run(plan_shapes({&kFewestElements, 1}, options, device, kernels));
  };
  const auto spaced = study();
  EXPECT_NEAR(spaced.rows.at(1).time_us(), 10, 1e-3);
  EXPECT_EQ(spaced.context.at(kSpacingKey), "spaced");
  options.timing.back_to_back = true;
  const auto overlapped = study();
  EXPECT_NEAR(overlapped.rows.at(1).time_us(), 9, 0.01);
  EXPECT_EQ(overlapped.context.at(kSpacingKey), "back-to-back");
}

TEST_F(Timed, ACpuRecordsThatItsCallsNeverOverlap) {
  device.description.backend = kernels.front().backend = Backend::cpu;
  options.timing.back_to_back = true;
  const auto done = run(plan_shapes({&kFewestElements, 1}, options, device, kernels));
  EXPECT_EQ(done.context.at(kSpacingKey), "spaced");
}

TEST_F(Timed, ACallThatNoGraphCanHoldIsTimedWithoutOneAndSoAreItsRivals) {
  add("waits", {{.seconds = 30e-6, .capturable = false}});
  options.kernels = {"waits"};
  EXPECT_NEAR(run(kFewestElements).at(0).time_us(), 30, 1e-3);
  EXPECT_EQ(device.graphs, 0);
  options.kernels.clear();
  for (const Row& row : run(kFewestElements)) EXPECT_EQ(row.label, "plain, no graph");
}

TEST_F(Timed, RestsBetweenBursts) {
  run(kFewestElements);
  EXPECT_LT(device.busy, 0.6 * device.clock);
}

TEST_F(Timed, TheSameCaseAgreesFirstAndLastOnADeviceThatWakesSlowly) {
  device.slowdown = [&] { return 1 + (0.3 * std::exp(-device.busy / 0.04)); };
  options.precisions = {"fp32"};
  const std::vector<Shape> shapes{{2, 2, 4}, {2, 2, 5}, {2, 2, 6}, {2, 2, 7}, {2, 2, 8}};
  const auto rows = run(plan_shapes(shapes, options, device, kernels)).rows;
  EXPECT_NEAR(rows.front().time_us() / rows.back().time_us(), 1, 0.03);
}

TEST_F(Timed, InterleavesRivalsUnlessToldNotTo) {
  std::string order;
  for (const char* name : {"a", "b", "c"}) {
    add_watched(name, 0.03, [&order, name](const Operands&) { order += name; });
  }
  options.kernels = {"a", "b", "c"};
  options.timing.repetitions = 30;
  const auto turns = [&] {
    order.clear();
    run(kFewestElements);
    return std::ranges::unique(order).begin() - order.begin();
  };
  EXPECT_GT(turns(), 45);
  options.timing.interleave = false;
  EXPECT_LT(turns(), 25);
}

TEST_F(Timed, ATinyColdProblemEndsSoon) {
  add("tiny", {{.seconds = 1e-7}});
  options.kernels = {"tiny"};
  device.eviction_seconds = 10e-3;
  EXPECT_NEAR(run({16, 16, 2}).at(0).time_us(), 0.1, 1e-3);
  EXPECT_LT(device.clock, 1);
}

TEST_F(Timed, ASlowRowGetsFewerRepetitionsUnlessTheyAreAskedFor) {
  add("slow", {{.seconds = 2}});
  EXPECT_EQ(run(kFewestElements).at(1).samples.size(), 3);
  options.timing.repetitions = 5;
  EXPECT_EQ(run(kFewestElements).at(1).samples.size(), 5);
}

TEST_F(Timed, HonoursALeastTimeOrACountOfCalls) {
  options.timing.burst_seconds = 0.1;
  EXPECT_GE(run(kFewestElements).at(0).samples.at(0).calls, 100);
  EXPECT_LE(device.longest_burst, 0.02);
  options.timing.burst_calls = 7;
  EXPECT_EQ(run(kFewestElements).at(0).samples.at(0).calls, 7);
}

TEST_F(Timed, NoColdCallFindsItsOperandsInTheCache) {
  // X and Y have a copy for each call of a burst. W is large, and its ring goes around.
  const Shape shape{1, 16, 512};
  std::map<const void*, std::pair<int, std::size_t>> last_use;  // Evictions and traffic until then.
  std::size_t traffic = 0;
  int warm_uses = 0;
  int uses = 0;
  add_watched("watched", 100e-6, [&](const Operands& data) {
    traffic += std::size_t{16 + 1} * 512 * sizeof(float);
    for (const void* operand : {data.x, data.w, static_cast<const void*>(data.y)}) {
      const auto last = last_use.find(operand);
      if (last != last_use.end() && last->second.first == device.evictions &&
          traffic - last->second.second <= 2 * device.description.cache_bytes) {
        ++warm_uses;
      }
      last_use[operand] = {device.evictions, traffic};
      ++uses;
    }
  });
  options.kernels = {"watched"};
  run(shape);
  // Only the few untimed calls around the bursts may be warm.
  EXPECT_LE(warm_uses, 15);
  EXPECT_GT(uses, 500);
}

TEST_F(Timed, WarmUsesOneSetAndNeverEvicts) {
  std::set<const void*> seen;
  add_watched("watched", 100e-6, [&](const Operands& data) { seen.insert(data.w); });
  options.timing.warm = true;
  run(kFewestElements);
  EXPECT_EQ(seen.size(), 1);
  EXPECT_EQ(device.evictions, 0);
}

TEST_F(Timed, SustainedWaitsUntilTheClockHasSettled) {
  // As under a power cap, the clock falls by a tenth over the first three seconds of work.
  device.slowdown = [&] { return 1 + (0.1 * std::clamp(device.busy - 0.5, 0.0, 2.5) / 2.5); };
  EXPECT_NEAR(run(kFewestElements).at(0).time_us(), 1000, 1);
  options.timing.sustained = true;
  device.busy = device.clock = 0;
  const Row row = run(kFewestElements).at(0);
  for (const Sample& sample : row.samples) EXPECT_NEAR(sample.device_us, 1100, 1);
  // Only the bursts that it is compared with have rests.
  EXPECT_LT(device.clock - device.busy, 0.8);
}

TEST_F(Timed, SustainedRecordsTheHeatAndTheBurstsBeforeIt) {
  EXPECT_TRUE(run(kFewestElements).at(0).trace.empty());
  device.slowdown = [&] { return device.busy > 1 ? 1.25 : 1; };
  device.gauges = [&](double) { return Sensors{700 / device.slowdown(), 30 + device.busy}; };
  device.state.sm_mhz = 1700;
  options.timing.sustained = true;
  device.busy = 0;
  const Row row = run(kFewestElements).at(0);
  EXPECT_NEAR(row.get("burst_us").value(), 1000, 1e-3);
  ASSERT_GE(row.trace.size(), 8);
  const auto& [first, last] = std::pair(row.trace.front(), row.trace.back());
  EXPECT_NEAR(first.call_us, 1000, 1e-3);
  EXPECT_NEAR(last.call_us, 1250, 1e-3);
  EXPECT_EQ(first.watts, 700);
  EXPECT_EQ(last.watts, 560);
  EXPECT_EQ(last.sm_mhz, 1700);
  EXPECT_NEAR(last.celsius.value() - first.celsius.value(), last.seconds - first.seconds, 1e-6);
}

TEST_F(Timed, SustainedGivesUpOnAClockThatNeverSettles) {
  device.slowdown = [&] { return std::exp(device.busy / 10); };
  options.timing.sustained = true;
  EXPECT_EQ(run(kFewestElements).at(0).status, Status::ok);
  EXPECT_LT(device.clock, 20);
}

TEST_F(Timed, KeepsAndLabelsTheSamplesOfAThrottledDevice) {
  device.slowdown = [] { return 2.0; };
  device.state = {.sm_mhz = 990, .throttle_reasons = {"power cap"}};
  const Row row = run(kFewestElements).at(0);
  EXPECT_EQ(row.samples.size(), 9);
  EXPECT_NEAR(row.time_us(), 2000, 1e-3);
  EXPECT_EQ(row.get("sm_mhz"), 990);
  EXPECT_THAT(row.throttle_reasons, testing::ElementsAre("power cap"));
}

TEST_F(Timed, AnUnknownDeviceGetsMeasuredPeaks) {
  const auto done = run(plan_shapes({&kFewestElements, 1}, options, device, kernels));
  EXPECT_TRUE(done.peaks.measured);
  EXPECT_EQ(done.peaks.compute.at(Unit::fp32).tflops, 10);
}

TEST_F(Timed, ARateBeyondAPeakIsAnError) {
  device.description.name = "NVIDIA GeForce RTX 4060";
  device.description.capability = 89;
  device.description.cores = 24;
  options.timing.burst_calls = 1;
  // 2048 FLOPs at 15 TFLOPS take 0.14 ns, and 1024 bytes at 272 GB/s take 3.8 ns.
  add("computes", {{.seconds = 0.05e-9}});
  add("reads", {{.seconds = 2e-9}});
  add("honest", {{.seconds = 4e-9}});
  const std::vector<Row> rows = run({8, 8, 16});
  EXPECT_THAT(rows.at(1).reason, HasSubstr("beyond the fp32 peak"));
  EXPECT_THAT(rows.at(2).reason, HasSubstr("beyond the DRAM's peak"));
  EXPECT_EQ(rows.at(3).status, Status::ok);
}

TEST_F(Timed, ADeviceFaultDuringTimingEndsTheRunAndLeavesNothingBehind) {
  int calls = 0;
  add_watched("faulty", 0.03, [&](const Operands&) {
    if (++calls == 12) throw DeviceError("it fell off the bus");
  });
  EXPECT_THAT([&] { run(kFewestElements); },
              testing::ThrowsMessage<DeviceError>(HasSubstr("the bus")));
  EXPECT_EQ(run(kFewestElements).at(1).samples.size(), 9);
  EXPECT_EQ(device.free_bytes(), device.capacity);
}

}  // namespace
}  // namespace gemmscope::test
