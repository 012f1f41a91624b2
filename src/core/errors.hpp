#pragma once

#include <functional>
#include <stdexcept>
#include <string_view>

namespace gemmscope {

/// Tells the user of something that does not stop the run.
using Warn = std::function<void(std::string_view message)>;

inline void ignore_warning(std::string_view /*message*/) {}

/// Bad usage or input: exit status 2. The message is one line that names the cause.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A device or library fault: exit status 3. The message names the call that failed.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An allocation that the device refused. The device is still usable.
struct OutOfMemory : DeviceError {
  using DeviceError::DeviceError;
};

/// A library declined a problem once it was asked. The row is skipped and the run goes on.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace gemmscope
