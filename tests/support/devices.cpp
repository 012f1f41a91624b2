#include "support/devices.hpp"

#include "bench/run/environment.hpp"
#include "core/errors.hpp"
#include "cpu/open.hpp"
#include "cuda/open.hpp"

namespace gemmscope::test {
namespace {

RealDevice open(Backend backend) {
  clean_environment();
  try {
    return {.device = backend == Backend::cuda ? open_cuda_device(0) : open_cpu_device()};
  } catch (const DeviceError& error) {
    return {.why_absent = error.what()};
  }
}

}  // namespace

const RealDevice& real_device(Backend backend) {
  if (backend == Backend::cuda) {
    static const RealDevice gpu = open(backend);
    return gpu;
  }
  static const RealDevice cpu = open(backend);
  return cpu;
}

}  // namespace gemmscope::test
