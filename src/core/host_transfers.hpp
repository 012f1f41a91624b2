#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "core/device.hpp"

namespace gemmscope {

/// A place in a stream's work, which another stream can wait for.
using Marker = std::shared_ptr<void>;

/// x = (pixel / 255 − mean) / std.
struct Normalization {
  float mean = 0;
  float std = 1;

  /// Each step rounds to FP32. A device must give the same bits.
  [[nodiscard]] constexpr float operator()(std::uint8_t pixel) const {
    return ((static_cast<float>(pixel) / 255) - mean) / std;
  }
};

/// How a device with memory of its own exchanges data with the host. Nothing here waits for the
/// work that it enqueues. A failure throws DeviceError.
class HostTransfers {
 public:
  HostTransfers() = default;
  HostTransfers(const HostTransfers&) = delete;
  HostTransfers& operator=(const HostTransfers&) = delete;
  virtual ~HostTransfers() = default;

  /// Page-locked host memory, which the device's kernels can also address. Throws OutOfMemory.
  virtual Buffer allocate_pinned(std::size_t bytes) = 0;
  /// A second stream, which runs beside Device::stream().
  virtual Stream upload_stream() = 0;

  /// Uses a copy engine, in either direction.
  virtual void copy(void* to, const void* from, std::size_t bytes, Stream stream) = 0;
  /// Both use a kernel, and take pointers that are aligned to 256 bytes.
  virtual void cast(void* to, Type type, const float* from, std::size_t count, Stream stream) = 0;
  virtual void normalize(void* to, Type type, const std::uint8_t* pixels, std::size_t count,
                         Normalization normalization, Stream stream) = 0;

  /// One that is not `timed` costs less, and is only for `wait`.
  virtual Marker make_marker(bool timed) = 0;
  virtual void mark(const Marker& marker, Stream stream) = 0;
  /// Holds back the stream's later work until the marker's latest place is reached.
  virtual void wait(Stream stream, const Marker& marker) = 0;
  /// Both must have been reached.
  virtual double seconds_between(const Marker& start, const Marker& stop) = 0;

  /// Records what `enqueue` puts on Device::stream(). The result enqueues it all with one launch.
  virtual std::function<void()> capture(std::function<void()> enqueue) = 0;

  /// See Range.
  virtual void begin_range(const char* name) = 0;
  virtual void end_range() = 0;
};

/// Names the calling thread's work in a profiler's timeline, for as long as it lives.
class Range {
 public:
  Range(HostTransfers& transfers, const char* name) : transfers_(&transfers) {
    transfers.begin_range(name);
  }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { transfers_->end_range(); }

 private:
  HostTransfers* transfers_;
};

}  // namespace gemmscope
