// Stands in for this folder in a build without oneDNN.

#include "core/errors.hpp"
#include "cpu/open.hpp"

namespace gemmscope {

std::unique_ptr<Device> open_cpu_device() {
  throw DeviceError("this build has no CPU back end (oneDNN was not found when it was built)");
}

}  // namespace gemmscope
