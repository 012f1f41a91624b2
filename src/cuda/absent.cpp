// Stands in for this folder in a build without CUDA.

#include "core/errors.hpp"
#include "cuda/open.hpp"

namespace gemmscope {

std::unique_ptr<Device> open_cuda_device(int /*ordinal*/) {
  throw DeviceError("this build has no CUDA back end (nvcc 13 was not found when it was built)");
}

}  // namespace gemmscope
