#include "cuda/burst_timer.hpp"

#include <algorithm>
#include <limits>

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

// `call` is kept because it may own the workspace that the graph uses.
Burst BurstTimer::record(Call call, int calls, BurstMode mode) {
  if (mode.spaced) {
    const double spacers = spacer_times().first + (calls * spacer_times().each);
    return [chain = record_spaced(call, calls, mode.cold), spacers, call] {
      // Only a coarse timer makes a call look shorter than a spacer, which does next to nothing.
      const double seconds = chain();
      return seconds > spacers ? seconds - spacers : seconds;
    };
  }
  const auto enqueue = [&] {
    for (int index = 0; index < calls; ++index) call(index, device_->stream());
  };
  return [burst = record_graph(enqueue, mode.cold), call] { return burst(); };
}

Burst BurstTimer::record_graph(const std::function<void()>& enqueue, bool cold) {
  cudaStream_t stream = native(device_->stream());
  const auto mark = [&](const OwnedEvent& event) {
    check(cudaEventRecordWithFlags(event.get(), stream, cudaEventRecordExternal),
          "cudaEventRecordWithFlags");
  };
  const OwnedEvent start = make_event();
  const OwnedEvent stop = make_event();
  const Graph graph(stream, [&] {
    if (cold) read_all(evictor_.get(), evictor_bytes_, scratch_.get(), stream);
    mark(start);
    enqueue();
    mark(stop);
  });
  return [device = device_, stream, graph, start, stop] {
    graph.launch(stream);
    device->synchronize();
    return seconds_between(start, stop);
  };
}

Burst BurstTimer::record_spaced(const Call& call, int calls, bool cold) {
  const auto space = [&] {
    spacer(scratch_.get(), device_->info().cores, native(device_->stream()));
  };
  const auto enqueue = [&] {
    space();
    for (int index = 0; index < calls; ++index) {
      call(index, device_->stream());
      space();
    }
  };
  return record_graph(enqueue, cold);
}

const BurstTimer::SpacerTimes& BurstTimer::spacer_times() {
  if (spacer_times_) return *spacer_times_;
  constexpr int kLinks = 256;
  // Long enough for an idle GPU to reach its top clock.
  constexpr double kSeconds = 0.1;
  const Call nothing = [](int /*index*/, Stream /*stream*/) {};
  const Burst one = record_spaced(nothing, 0, /*cold=*/false);
  const Burst many = record_spaced(nothing, kLinks, /*cold=*/false);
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
