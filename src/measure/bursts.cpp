#include "measure/bursts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "core/numeric/statistics.hpp"

namespace gemmscope {
namespace {

constexpr double kBurstSeconds = 2e-3;
constexpr double kLongestBurstSeconds = 10e-3;
constexpr double kSustainedSampleSeconds = 0.1;
constexpr double kLongestRestSeconds = 20e-3;
// A call this long has warmed the device up by the time that it has been verified.
constexpr double kSlowCallSeconds = 20e-3;

double sample_seconds(const Timing& timing) {
  return timing.burst_seconds.value_or(timing.sustained ? kSustainedSampleSeconds
                                                        : timing.usual_burst_seconds);
}

/// How many of `each` it takes to fill `total`, from 1 to `most`.
int count_in(double total, double each, int most) {
  return static_cast<int>(std::clamp<double>(std::ceil(total / std::max(each, 1e-9)), 1, most));
}

int calls_wanted(const Timing& timing, double call_seconds) {
  if (timing.burst_calls) return std::min(*timing.burst_calls, kMostBurstCalls);
  return count_in(std::min(sample_seconds(timing), kLongestBurstSeconds), call_seconds,
                  kMostBurstCalls);
}

bool agree(double a, double b, double share) { return std::abs(a - b) <= share * std::max(a, b); }

/// A burst's time with rests, once the load of the row before has worn off.
double rested_seconds(Device& device, const Recording& recording) {
  constexpr double kCoolSeconds = 0.5;
  device.rest(kCoolSeconds);
  warm_up(device, std::array{&recording}, kWakeSeconds);
  std::vector<double> times(recording.seconds > kSlowCallSeconds ? 3 : 5);
  for (double& time : times) {
    time = recording.burst();
    rest_after(device, time);
  }
  return median(times);
}

}  // namespace

std::size_t sets_wanted(const Timing& timing, double least_seconds) {
  return timing.warm ? 1 : static_cast<std::size_t>(calls_wanted(timing, least_seconds));
}

Recording size_bursts(double call_seconds, const Timing& timing, int most_calls) {
  Recording recording{.calls = std::min(calls_wanted(timing, call_seconds), most_calls)};
  recording.seconds = recording.calls * call_seconds;
  constexpr int kMostReplays = 1'000'000;
  if (timing.burst_calls) {
    recording.replays = count_in(*timing.burst_calls, recording.calls, kMostReplays);
  } else if (timing.burst_seconds || timing.sustained) {
    // However short a burst is, its replay costs about this much.
    constexpr double kReplaySeconds = 200e-6;
    recording.replays =
        count_in(sample_seconds(timing), std::max(recording.seconds, kReplaySeconds), kMostReplays);
  }
  return recording;
}

BurstLimits limits_for(const OperandPool& pool, const Timing& timing) {
  double bytes = 0;
  for (const Problem& layer : pool.layers()) bytes += layer.least_bytes();
  // A call that passes more than the cache holds evicts its own operands. Otherwise a burst begins
  // with an eviction and uses no set twice.
  if (timing.warm || bytes > static_cast<double>(cold_distance(pool.device().info()))) return {};
  return {.most_calls = static_cast<int>(pool.set_count()), .evict = true};
}

double probe(Device& device, const Call& call, const Timing& timing, const BurstLimits& limits,
             double best_seconds) {
  constexpr double kProbeSeconds = kBurstSeconds / 4;
  const Burst once = device.record(call, 1, {.graph = limits.graph});
  once();  // The first call may load code.
  const double seconds = once();
  if (seconds > kSlowCallSeconds || (seconds > kProbeSeconds && seconds > 1.5 * best_seconds)) {
    rest_after(device, 2 * seconds);
    return seconds;
  }
  const int calls = count_in(kProbeSeconds, seconds, limits.most_calls);
  const Burst burst =
      device.record(call, calls, {limits.evict, !timing.back_to_back, limits.graph});
  std::array<double, 3> times{};
  for (double& time : times) time = burst();
  rest_after(device, times[0] + times[1] + times[2]);
  return median(times) / calls;
}

void rest_after(Device& device, double burst_seconds) {
  device.rest(std::min(burst_seconds, kLongestRestSeconds));
}

void warm_up(Device& device, std::span<const Recording* const> recordings, double least_seconds) {
  constexpr double kPatienceSeconds = 0.1;
  const double start = device.now();
  for (double before = -1;;) {
    double round = 0;
    for (const Recording* recording : recordings) {
      if (recording->seconds > kSlowCallSeconds && device.now() - start >= least_seconds) continue;
      const double seconds = recording->burst();
      rest_after(device, seconds);
      round += seconds;
    }
    const double spent = device.now() - start;
    if (spent >= least_seconds + kPatienceSeconds) return;
    if (spent >= least_seconds && agree(round, before, 0.01)) return;
    before = round;
  }
}

void heat_up(Device& device, const Recording& recording, double least_seconds, Row& row) {
  constexpr double kWindowSeconds = 0.25;
  constexpr double kPatienceSeconds = 10;
  constexpr std::size_t kWindowsApart = 4;
  const double to_call_us = 1e6 / recording.calls;
  row.set("burst_us", to_call_us * rested_seconds(device, recording));
  std::vector<ThermalSample>& trace = row.trace;
  const double start = device.now();
  while (device.now() - start < least_seconds + kPatienceSeconds) {
    std::vector<double> times;
    const double end = device.now() + kWindowSeconds;
    while (times.empty() || device.now() < end) times.push_back(recording.burst());
    const Sensors sensors = device.sensors();
    trace.push_back({device.now() - start, to_call_us * median(times), device.telemetry().sm_mhz,
                     sensors.watts, sensors.celsius});
    // The first windows are left out: a GPU holds its top clock until its power has averaged up.
    if (trace.size() < 2 * kWindowsApart || device.now() - start < least_seconds) continue;
    const ThermalSample& earlier = trace[trace.size() - 1 - kWindowsApart];
    if (agree(earlier.call_us, trace.back().call_us, 0.01) &&
        agree(earlier.sm_mhz.value_or(0), trace.back().sm_mhz.value_or(0), 0.02)) {
      break;
    }
  }
}

double enqueue_seconds(Device& device, const Call& call, double call_seconds) {
  double least = std::numeric_limits<double>::infinity();
  // A short call's launch is as long as the call itself, and the host's noise would decide races.
  const auto tries = static_cast<int>(std::clamp(kBurstSeconds / call_seconds, 2.0, 100.0));
  for (int index = 0; index < tries; ++index) {
    const double start = device.now();
    call(index, device.stream());
    least = std::min(least, device.now() - start);
    device.synchronize();
  }
  return least;
}

}  // namespace gemmscope
