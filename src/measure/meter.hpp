#pragma once

// Energy from a device's counter, which may step only ten times a second.

#include <optional>

#include "core/device.hpp"
#include "core/results/row.hpp"

namespace gemmscope {

/// The mean power between two steps of the counter.
struct Window {
  double seconds = 0;
  double watts = 0;
  std::optional<double> sampled_watts;  ///< From the power sensor, as a check on the counter.
};

/// Watches the device for at least `seconds`, and gives it no work. Throws Unsupported, with the
/// reason, if its counter cannot be read or stands still.
Window watch_power(Device& device, double seconds);

/// Under steady load. Idle power is included.
struct Energy {
  double joules = 0;  ///< Of one call.
  double watts = 0;
  std::optional<double> sampled_watts;  ///< The same from the power sensor.
  double meter_overhead = 0;            ///< The share by which reading them slowed the calls.

  void write_to(Row& row) const;
};

/// Repeats `burst`, which makes `calls` calls, without rests while another thread watches a window
/// of `seconds`. Throws as watch_power does.
Energy measure_energy(Device& device, const Burst& burst, int calls, double seconds);

/// About how long measure_energy takes.
double energy_duration(double seconds);

}  // namespace gemmscope
