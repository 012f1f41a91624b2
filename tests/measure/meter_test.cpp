#include "measure/meter.hpp"

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>

#include "core/errors.hpp"
#include "support/planted.hpp"

namespace gemmscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Meter : public Stage {
 protected:
  void draw(double watts, double step_seconds) {
    device.counter = [=](double time) {
      return watts * step_seconds * std::floor(time / step_seconds);
    };
  }
};

TEST_F(Meter, AWindowRunsFromStepToStepOfASlowCounter) {
  draw(500, 0.1);
  device.counter = [&, counter = device.counter](double time) {
    device.clock += 3e-3;
    return counter(time);
  };
  // Two readings at these moments and 1.05 s apart would be 5% off.
  for (const double start : {10.001, 20.033, 30.07, 40.099}) {
    device.clock = start;
    const Window window = watch_power(device, 1.05);
    EXPECT_NEAR(window.watts, 500, 2.5);
    EXPECT_NEAR(window.seconds, 1.15, 0.06);
    EXPECT_FALSE(window.sampled_watts);
  }
}

TEST_F(Meter, PowerSamplesAreIntegratedApartFromTheCounter) {
  draw(500, 1e-3);
  device.gauges = [](double time) { return Sensors{.watts = 100 * time}; };
  EXPECT_NEAR(watch_power(device, 2).sampled_watts.value(), 100, 2.5);
}

TEST_F(Meter, RefusesACounterThatStandsStillOrRunsBackwards) {
  const auto watch = [&] { watch_power(device, 1); };
  draw(0, 0.1);
  EXPECT_THAT(watch, ThrowsMessage<Unsupported>(HasSubstr("does not advance")));
  draw(-5, 0.1);
  EXPECT_THAT(watch, ThrowsMessage<Unsupported>(HasSubstr("backwards")));
}

TEST_F(Meter, MeasuresHowMuchItSlowsTheCalls) {
  device.real_time = true;
  draw(500, 1e-3);
  std::atomic<double> last_read = 0;
  device.gauges = [&](double time) {
    last_read = time;
    return Sensors{};
  };
  const Burst burst = [&] {
    device.rest(device.now() - last_read < 0.04 ? 0.02 : 0.002);
    return 0.002;
  };
  EXPECT_GT(measure_energy(device, burst, 1, 0.6).meter_overhead, 0.5);
}

// The window is short and the machine may be busy, so the power is known only roughly.
TEST_F(Meter, AStudyChargesEachCallAndItsCastForTheirOwnTime) {
  device.real_time = true;
  device.seconds_per_conversion = 10e-6;
  draw(500, 1e-3);
  options.energy = true;
  options.window_seconds = 0.2;
  options.precisions = {"bf16"};
  const Shape shape{2, 3, 8};
  const auto done = run(plan_shapes({&shape, 1}, options, device, kernels));
  EXPECT_NEAR(done.idle_watts.value(), 500, 150);
  const Row& row = done.rows.at(0);
  const double watts = row.get("watts").value();
  EXPECT_NEAR(watts, 500, 150);
  EXPECT_NEAR(row.get("joules").value(), watts * 1e-3, 1e-9);
  EXPECT_NEAR(row.get("cast_joules").value(), 500 * 160e-6, 150 * 160e-6);
}

TEST_F(Meter, WithNoCounterAStudySaysWhyAndRanksByTime) {
  options.energy = true;
  options.goal = Goal::energy;
  const Shape shape{2, 3, 8};
  const auto done = run(plan_shapes({&shape, 1}, options, device, kernels));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("by time: the scripted device has no counter")));
  EXPECT_EQ(done.goal, Goal::time);
  EXPECT_FALSE(done.idle_watts);
  EXPECT_EQ(done.rows.at(0).status, Status::ok);
  EXPECT_FALSE(done.rows.at(0).get("joules"));
}

}  // namespace
}  // namespace gemmscope::test
