#include <cuda_fp16.h>

#include "cuda/loops.hpp"
#include "cuda/runtime.hpp"

namespace gemmscope::cuda {
namespace {

constexpr unsigned kLoopThreads = 512;
constexpr int kChains = 8;  // Independent FMAs, to cover the pipeline's depth.
constexpr int kRounds = 1 << 14;
constexpr unsigned kLoadsInFlight = 4;
constexpr unsigned kSpacerThreads = 128;

__device__ float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
__device__ __half2 multiply_add(__half2 a, __half2 b, __half2 c) { return __hfma2(a, b, c); }
__device__ unsigned multiply_add(unsigned a, unsigned b, unsigned c) { return __dp4a(a, b, c); }

template <typename Word>
__global__ void fma_kernel(Word* sink, Word factor) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): these are registers.
  Word chains[kChains];
  Word seed = *sink;
  for (Word& chain : chains) chain = seed = seed + factor;
#pragma unroll 64
  for (int round = 0; round < kRounds; ++round) {
    for (Word& chain : chains) chain = multiply_add(chain, factor, factor);
  }
  for (const Word& chain : chains) seed = seed + chain;
  if (seed == factor) *sink = seed;
}

__global__ void read_kernel(const uint4* data, std::size_t count, unsigned* sink) {
  const std::size_t first = (std::size_t{blockIdx.x} * kLoopThreads * kLoadsInFlight) + threadIdx.x;
  unsigned seen = 0;
#pragma unroll
  for (std::size_t load = 0; load < kLoadsInFlight; ++load) {
    const std::size_t i = first + (load * kLoopThreads);
    const uint4 value = i < count ? data[i] : uint4{};
    seen += value.x ^ value.y ^ value.z ^ value.w;
  }
  if (seen == 0x5EEDF00DU) *sink = seen;
}

__global__ void nothing() {}

__global__ void spacer_kernel(unsigned* scratch) {
  scratch[(blockIdx.x * kSpacerThreads) + threadIdx.x] = threadIdx.x;
}

}  // namespace

double fma_loop(Unit unit, void* sink, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(4 * attribute(cudaDevAttrMultiProcessorCount));
  const auto run = [&]<typename Word>(Word factor, int products) {
    fma_kernel<<<blocks, kLoopThreads, 0, stream>>>(static_cast<Word*>(sink), factor);
    check(cudaGetLastError(), "the FMA loop");
    return 2.0 * products * blocks * kLoopThreads * kChains * kRounds;
  };
  if (unit == Unit::int8) return run(0x03050701U, 4);
  return unit == Unit::fp16 ? run(__half2(0.3F, 0.7F), 2) : run(0.3F, 1);
}

void read_all(const void* data, std::size_t bytes, void* sink, cudaStream_t stream) {
  const std::size_t count = bytes / sizeof(uint4);
  const auto blocks =
      static_cast<unsigned>(count / (std::size_t{kLoopThreads} * kLoadsInFlight)) + 1;
  read_kernel<<<blocks, kLoopThreads, 0, stream>>>(static_cast<const uint4*>(data), count,
                                                   static_cast<unsigned*>(sink));
  check(cudaGetLastError(), "the read loop");
}

void empty_kernel(cudaStream_t stream) {
  nothing<<<1, 1, 0, stream>>>();
  check(cudaGetLastError(), "the empty kernel");
}

void spacer(void* scratch, int sms, cudaStream_t stream) {
  spacer_kernel<<<sms, kSpacerThreads, 0, stream>>>(static_cast<unsigned*>(scratch));
  check(cudaGetLastError(), "the spacer kernel");
}

std::size_t spacer_bytes(int sms) { return sizeof(unsigned) * kSpacerThreads * sms; }

}  // namespace gemmscope::cuda
