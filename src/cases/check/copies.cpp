#include "cases/check/copies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "core/host_transfers.hpp"
#include "core/numeric/hash.hpp"

namespace gemmscope {
namespace {

// On a host that others use too, long copies vary by a third. Of many short ones, some meet no
// other traffic, and show what the link can do.
constexpr int kCopiesInSample = 16;
// A host can also hold all uploads a seventh lower for tenths of a second. These span two seconds.
constexpr int kSamples = 320;
// A slow link ends a sample early.
constexpr double kSampleSeconds = 5e-3;

class CopyFixture final : public Fixture {
 public:
  CopyFixture(Device& device, std::size_t bytes)
      : device_(&device),
        bytes_(bytes),
        sent_(device.host_transfers()->allocate_pinned(bytes)),
        received_(device.host_transfers()->allocate_pinned(bytes)),
        on_device_(device.allocate(bytes)) {
    const std::span words(reinterpret_cast<std::uint64_t*>(sent_.get()),
                          bytes / sizeof(std::uint64_t));
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = split_mix(1, i);
  }

  [[nodiscard]] Timing timing(const Timing& /*asked*/) const override {
    return {.back_to_back = true, .repetitions = kSamples, .burst_calls = 1};
  }

  Runnable prepare(std::size_t index, Row& row) override {
    row.label = fmt::format("page-locked, quickest of up to {}", kCopiesInSample);
    if (const Fault fault = round_trip()) throw WrongResult(*fault);
    const Call copy = [this, index](int /*call*/, Stream stream) {
      index == 0 ? upload(stream) : download(stream);
    };
    const auto quickest = [once = device_->record(copy, 1, {.graph = false})] {
      double seconds = once();
      for (int i = 1; i < kCopiesInSample && i * seconds < kSampleSeconds; ++i)
        seconds = std::min(seconds, once());
      return seconds;
    };
    return {.timed_call = quickest,
            .check = [this](const Recording& /*timed*/) { return round_trip(); }};
  }

 private:
  void upload(Stream stream) const {
    device_->host_transfers()->copy(on_device_.get(), sent_.get(), bytes_, stream);
  }

  void download(Stream stream) const {
    device_->host_transfers()->copy(received_.get(), on_device_.get(), bytes_, stream);
  }

  [[nodiscard]] Fault round_trip() const {
    device_->fill(on_device_.get(), std::byte{0}, bytes_);
    upload(device_->stream());
    download(device_->stream());
    device_->synchronize();
    if (std::memcmp(sent_.get(), received_.get(), bytes_) == 0) return std::nullopt;
    const std::byte* first =
        std::mismatch(sent_.get(), sent_.get() + bytes_, received_.get()).first;
    return fmt::format("byte {} came back from the card changed", first - sent_.get());
  }

  Device* device_;
  std::size_t bytes_;
  Buffer sent_;
  Buffer received_;
  Buffer on_device_;
};

}  // namespace

std::unique_ptr<Fixture> set_up_copies(Device& device, std::size_t bytes) {
  return std::make_unique<CopyFixture>(device, bytes);
}

}  // namespace gemmscope
