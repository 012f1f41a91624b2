#include "measure/meter.hpp"

#include <chrono>
#include <functional>
#include <future>

#include "core/errors.hpp"

namespace gemmscope {
namespace {

constexpr double kPollSeconds = 1e-3;
constexpr double kCounterPatienceSeconds = 1;
// A GPU refreshes its power sensor as often as its counter. A period that does not divide that one
// sees every value equally often.
constexpr double kSampleSeconds = 37e-3;

// As shares of the window. A GPU holds its top clock until its power has averaged up.
constexpr double kLeadIn = 1;
constexpr double kUnmetered = 0.125;

struct Reading {
  double time = 0;
  double joules = 0;
};

Reading read_counter(Device& device) {
  const double start = device.now();
  const double joules = device.joules();
  return {(start + device.now()) / 2, joules};
}

/// A reading at any other moment would be up to a whole step old.
Reading next_step(Device& device) {
  const Reading first = read_counter(device);
  for (Reading before = first; before.time - first.time < kCounterPatienceSeconds;) {
    device.rest(kPollSeconds);
    const Reading after = read_counter(device);
    if (after.joules != first.joules) return {(before.time + after.time) / 2, after.joules};
    before = after;
  }
  throw Unsupported("the energy counter does not advance");
}

/// The mean of the power sensor until `end`, by the trapezoid rule.
std::optional<double> sample_until(Device& device, double end) {
  std::optional<double> before = device.sensors().watts;
  double joules = 0;
  double covered = 0;
  for (double time = device.now(); time < end;) {
    device.rest(kSampleSeconds);
    const std::optional<double> after = device.sensors().watts;
    const double seconds = device.now() - time;
    if (before && after) {
      joules += seconds * (*before + *after) / 2;
      covered += seconds;
    }
    before = after;
    time += seconds;
  }
  return covered > 0 ? std::optional(joules / covered) : std::nullopt;
}

/// The seconds of one burst.
struct Pace {
  double device = 0;
  double wall = 0;
};

Pace repeat_until(Device& device, const Burst& burst, const std::function<bool()>& done) {
  const double start = device.now();
  double busy = 0;
  double bursts = 0;
  do {
    busy += burst();
    ++bursts;
  } while (!done());
  return {busy / bursts, (device.now() - start) / bursts};
}

Pace repeat_for(Device& device, const Burst& burst, double seconds) {
  const double end = device.now() + seconds;
  return repeat_until(device, burst, [&] { return device.now() >= end; });
}

}  // namespace

Window watch_power(Device& device, double seconds) {
  const Reading first = next_step(device);
  const std::optional<double> sampled = sample_until(device, first.time + seconds);
  const Reading last = next_step(device);
  if (last.joules <= first.joules) throw Unsupported("the energy counter ran backwards");
  const double length = last.time - first.time;
  return {length, (last.joules - first.joules) / length, sampled};
}

void Energy::write_to(Row& row) const {
  row.set("joules", joules);
  row.set("watts", watts);
  row.set("sampled_watts", sampled_watts);
  row.set("meter_overhead", meter_overhead);
}

Energy measure_energy(Device& device, const Burst& burst, int calls, double seconds) {
  repeat_for(device, burst, kLeadIn * seconds);
  // The pace without the meter is taken on both sides of the window, so that a drift cancels.
  const Pace before = repeat_for(device, burst, kUnmetered * seconds);
  auto watching = std::async(std::launch::async, watch_power, std::ref(device), seconds);
  const Pace metered = repeat_until(device, burst, [&] {
    return watching.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  const Pace after = repeat_for(device, burst, kUnmetered * seconds);
  const Window window = watching.get();
  // The gaps between bursts are the harness's, so a call is charged for its own time only.
  return {.joules = window.watts * metered.device / calls,
          .watts = window.watts,
          .sampled_watts = window.sampled_watts,
          .meter_overhead = (2 * metered.wall / (before.wall + after.wall)) - 1};
}

double energy_duration(double seconds) { return seconds * (1 + kLeadIn + (2 * kUnmetered)); }

}  // namespace gemmscope
