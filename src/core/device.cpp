#include "core/device.hpp"

#include <chrono>
#include <thread>

namespace gemmscope {

double Device::now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Device::rest(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

}  // namespace gemmscope
