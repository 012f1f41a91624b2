#include "calibration/spin.hpp"
#include "cuda/runtime.hpp"

namespace gemmscope::test {
namespace {

__global__ void spin(long long cycles) {
  const long long end = clock64() + cycles;
  while (clock64() < end) {
  }
}

}  // namespace

void spin_gpu(long long cycles, void* stream) {
  spin<<<1, 1, 0, cuda::native(stream)>>>(cycles);
  cuda::check(cudaGetLastError(), "spin");
}

}  // namespace gemmscope::test
