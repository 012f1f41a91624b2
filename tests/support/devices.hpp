#pragma once

#include <memory>
#include <string>

#include "core/device.hpp"

namespace gemmscope::test {

struct RealDevice {
  std::unique_ptr<Device> device;  ///< Null if this machine or build has none.
  std::string why_absent;
};

/// Opened once for all tests, since starting a GPU takes seconds.
const RealDevice& real_device(Backend backend);

}  // namespace gemmscope::test
