// Stands in for this folder in a build without CUDA.

#include <string>

#include "core/errors.hpp"
#include "cuda/open.hpp"

namespace gemmscope {

std::unique_ptr<Device> open_cuda_device(int /*ordinal*/) {
  constexpr const char* kCause = GEMMSCOPE_CUDA_WANTED != 0
                                     ? "nvcc 13 was not found when it was built"
                                     : "it was configured with -DGEMMSCOPE_CUDA=OFF";
  throw DeviceError(std::string("this build has no CUDA back end (") + kCause + ')');
}

}  // namespace gemmscope
