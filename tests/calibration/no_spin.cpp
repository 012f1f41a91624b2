// Stands in for spin.cu in a build without CUDA.

#include "calibration/spin.hpp"
#include "core/errors.hpp"

namespace gemmscope::test {

void spin_gpu(long long /*cycles*/, void* /*stream*/) {
  throw DeviceError("this build has no CUDA back end");
}

}  // namespace gemmscope::test
