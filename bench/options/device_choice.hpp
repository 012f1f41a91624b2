#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bench/command.hpp"
#include "core/device.hpp"

namespace gemmscope {

/// The value of --device.
struct DeviceChoice {
  std::optional<Backend> backend;  ///< Empty for "auto".
  int ordinal = 0;
  bool all = false;  ///< Every GPU, each in a process of its own.
};

/// Reads "auto", "cpu", "cuda", "cuda:N" or "all". Throws InputError.
DeviceChoice parse_device(std::string_view text);

/// --device, which stores in `choice`.
Option device_option(DeviceChoice& choice);

struct OpenDevice {
  std::unique_ptr<Device> device;
  std::optional<std::string> fallback_note;  ///< Why "auto" did not get a GPU.
};

/// Throws DeviceError, or InputError for "all". Only "auto" falls back to the CPU.
OpenDevice open_device(const DeviceChoice& choice);

}  // namespace gemmscope
