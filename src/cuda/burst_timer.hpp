#pragma once

// Times calls on a GPU. A burst is one graph, whose own events time it, so neither the launch's
// delay nor a stalled host thread counts. Nothing on the GPU ever waits for the host, so blocking
// launches cannot deadlock it. Calls that no graph can hold are made again for each replay.

#include <functional>
#include <optional>

#include "core/device.hpp"

namespace gemmscope::cuda {

class BurstTimer {
 public:
  explicit BurstTimer(Device& device);

  /// See Device::record.
  Burst record(Call call, int calls, BurstMode mode);

 private:
  /// The seconds of a chain of spacers with no calls between them.
  struct SpacerTimes {
    double first = 0;  ///< With the events' own.
    double each = 0;   ///< Of the others.
  };

  /// Times all that `enqueue` puts on the stream.
  Burst time_between_events(const std::function<void()>& enqueue, BurstMode mode);
  Burst record_spaced(const Call& call, int calls, BurstMode mode);
  const SpacerTimes& spacer_times();

  Device* device_;
  std::size_t evictor_bytes_;
  Buffer evictor_;  ///< Reading it pushes all else out of the L2 cache.
  Buffer scratch_;
  std::optional<SpacerTimes> spacer_times_;
};

}  // namespace gemmscope::cuda
