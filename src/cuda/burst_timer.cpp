#include "cuda/burst_timer.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "cuda/graph.hpp"
#include "cuda/loops.hpp"
#include "cuda/runtime.hpp"

namespace gemmscope::cuda {

BurstTimer::BurstTimer(Device& device)
    : device_(&device),
      evictor_bytes_(2 * device.info().cache_bytes),
      evictor_(device.allocate(evictor_bytes_)),
      scratch_(device.allocate(spacer_bytes(device.info().cores))) {
  device.fill(evictor_.get(), std::byte{1}, evictor_bytes_);
}

Burst BurstTimer::record(Call call, int calls, BurstMode mode) {
  if (mode.spaced) {
    const double spacers = spacer_times().first + (calls * spacer_times().each);
    return [chain = record_spaced(call, calls, mode), spacers] {
      // Only a coarse timer makes a call look shorter than a spacer, which does next to nothing.
      const double seconds = chain();
      return seconds > spacers ? seconds - spacers : seconds;
    };
  }
  const auto enqueue = [call = std::move(call), calls, stream = device_->stream()] {
    for (int index = 0; index < calls; ++index) call(index, stream);
  };
  return time_between_events(enqueue, mode);
}

Burst BurstTimer::record_spaced(const Call& call, int calls, BurstMode mode) {
  const auto enqueue = [this, call, calls] {
    const auto space = [&] {
      spacer(scratch_.get(), device_->info().cores, native(device_->stream()));
    };
    space();
    for (int index = 0; index < calls; ++index) {
      call(index, device_->stream());
      space();
    }
  };
  return time_between_events(enqueue, mode);
}

Burst BurstTimer::time_between_events(const std::function<void()>& enqueue, BurstMode mode) {
  cudaStream_t stream = native(device_->stream());
  const OwnedEvent start = make_event();
  const OwnedEvent stop = make_event();
  const auto work = [=, this] {
    const unsigned flags = mode.graph ? cudaEventRecordExternal : cudaEventRecordDefault;
    if (mode.cold) read_all(evictor_.get(), evictor_bytes_, scratch_.get(), stream);
    check(cudaEventRecordWithFlags(start.get(), stream, flags), "cudaEventRecordWithFlags");
    enqueue();
    check(cudaEventRecordWithFlags(stop.get(), stream, flags), "cudaEventRecordWithFlags");
  };
  const auto graph = mode.graph ? std::optional<Graph>(std::in_place, stream, work) : std::nullopt;
  // `work` is kept beside its graph too, because a call may own the workspace that the graph uses.
  return [=, device = device_] {
    graph ? graph->launch(stream) : work();
    device->synchronize();
    return seconds_between(start, stop);
  };
}

const BurstTimer::SpacerTimes& BurstTimer::spacer_times() {
  if (spacer_times_) return *spacer_times_;
  constexpr int kLinks = 256;
  // Long enough for an idle GPU to reach its top clock.
  constexpr double kSeconds = 0.1;
  const Call nothing = [](int /*index*/, Stream /*stream*/) {};
  const Burst one = record_spaced(nothing, 0, {});
  const Burst many = record_spaced(nothing, kLinks, {});
  double first = std::numeric_limits<double>::infinity();
  double all = first;
  const double start = device_->now();
  do {
    first = std::min(first, one());
    all = std::min(all, many());
  } while (device_->now() - start < kSeconds);
  return spacer_times_.emplace(SpacerTimes{first, (all - first) / kLinks});
}

}  // namespace gemmscope::cuda
