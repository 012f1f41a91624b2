#include <cuda_bf16.h>

#include <array>

#include "calibration/elementwise.hpp"
#include "cuda/runtime.hpp"

namespace gemmscope::test {
namespace {

constexpr int kThreads = 128;

struct alignas(16) Eight {
  std::array<__nv_bfloat16, 8> values;
};

__global__ void elementwise_kernel(Eight* to, const Eight* from, std::int64_t count) {
  const std::int64_t i = (std::int64_t{blockIdx.x} * kThreads) + threadIdx.x;
  if (i >= count) return;
  Eight run = from[i];
  for (__nv_bfloat16& value : run.values) value = fminf(fmaxf(value, -1), 1) + 0.25F;
  to[i] = run;
}

}  // namespace

void elementwise(void* to, const void* from, std::int64_t count, void* stream) {
  const auto blocks = static_cast<unsigned>(((count / 8) + kThreads - 1) / kThreads);
  elementwise_kernel<<<blocks, kThreads, 0, cuda::native(stream)>>>(
      static_cast<Eight*>(to), static_cast<const Eight*>(from), count / 8);
  cuda::check(cudaGetLastError(), "elementwise");
}

}  // namespace gemmscope::test
