#include "cuda/host_transfers.hpp"

#include <fmt/format.h>
#include <nvtx3/nvToolsExt.h>

#include <utility>

#include "cuda/arrays/cast.hpp"
#include "cuda/graph.hpp"

namespace gemmscope::cuda {
namespace {

OwnedEvent event_of(const Marker& marker) { return std::static_pointer_cast<CUevent_st>(marker); }

class GpuTransfers final : public HostTransfers {
 public:
  explicit GpuTransfers(OwnedStream stream) : stream_(std::move(stream)) {}

  // With unified addressing, the host's pointer is the device's too.
  Buffer allocate_pinned(std::size_t bytes) override {
    void* data = nullptr;
    check(cudaHostAlloc(&data, bytes, cudaHostAllocMapped),
          fmt::format("cudaHostAlloc of {} bytes", bytes).c_str());
    return {static_cast<std::byte*>(data), cudaFreeHost};
  }

  Stream upload_stream() override { return upload_stream_.get(); }

  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, native(stream)), "cudaMemcpyAsync");
  }

  void cast(void* to, Type type, const float* from, std::size_t count, Stream stream) override {
    cuda::cast(to, type, from, count, native(stream));
  }

  void normalize(void* to, Type type, const std::uint8_t* pixels, std::size_t count,
                 Normalization normalization, Stream stream) override {
    cuda::normalize(to, type, pixels, count, normalization, native(stream));
  }

  Marker make_marker(bool timed) override {
    return make_event(timed ? cudaEventDefault : cudaEventDisableTiming);
  }

  // In a capture, only an external event becomes a node that takes a time.
  void mark(const Marker& marker, Stream stream) override {
    check(cudaEventRecordWithFlags(event_of(marker).get(), native(stream),
                                   capturing_ ? cudaEventRecordExternal : cudaEventRecordDefault),
          "cudaEventRecordWithFlags");
  }

  void wait(Stream stream, const Marker& marker) override {
    check(cudaStreamWaitEvent(native(stream), event_of(marker).get()), "cudaStreamWaitEvent");
  }

  double seconds_between(const Marker& start, const Marker& stop) override {
    return cuda::seconds_between(event_of(start), event_of(stop));
  }

  std::function<void()> capture(std::function<void()> enqueue) override {
    capturing_ = true;
    try {
      const Graph graph(stream_.get(), enqueue);
      capturing_ = false;
      // `enqueue` is kept because it may own memory that the graph uses.
      return [graph, stream = stream_, kept = std::move(enqueue)] { graph.launch(stream.get()); };
    } catch (...) {
      capturing_ = false;
      throw;
    }
  }

  void begin_range(const char* name) override { nvtxRangePushA(name); }
  void end_range() override { nvtxRangePop(); }

 private:
  OwnedStream stream_;
  OwnedStream upload_stream_ = make_stream();
  bool capturing_ = false;
};

}  // namespace

std::unique_ptr<HostTransfers> make_host_transfers(OwnedStream stream) {
  return std::make_unique<GpuTransfers>(std::move(stream));
}

}  // namespace gemmscope::cuda
