#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/device.hpp"

namespace gemmscope {

/// Numbers in device memory. A transfer covers as many of the first ones as the host's side has.
template <typename Number>
class DeviceArray {
 public:
  DeviceArray(Device& device, std::size_t count)
      : device_(&device), count_(count), memory_(device.allocate(bytes())) {}
  DeviceArray(Device& device, const std::vector<Number>& values)
      : DeviceArray(device, values.size()) {
    upload(values);
  }

  [[nodiscard]] Number* data() const { return reinterpret_cast<Number*>(memory_.get()); }
  [[nodiscard]] std::size_t bytes() const { return count_ * sizeof(Number); }

  void upload(std::span<const Number> values) const {
    device_->upload(data(), values.data(), values.size_bytes());
  }
  void download(std::span<Number> values) const {
    device_->download(values.data(), data(), values.size_bytes());
  }
  [[nodiscard]] std::vector<Number> values() const {
    std::vector<Number> all(count_);
    download(all);
    return all;
  }

 private:
  Device* device_;
  std::size_t count_;
  Buffer memory_;
};

using Doubles = DeviceArray<double>;

}  // namespace gemmscope
