// Each thread turns one run of neighbouring elements into one 16-byte store.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <stdexcept>

#include "core/parallel.hpp"
#include "cuda/arrays/cast.hpp"
#include "cuda/arrays/pack.cuh"
#include "cuda/arrays/tf32.cuh"
#include "cuda/runtime.hpp"

namespace gemmscope::cuda {
namespace {

constexpr unsigned kCastThreads = 256;
constexpr std::size_t kMostCastBlocks = 16384;
constexpr std::size_t kStoreBytes = 16;

template <Type kType>
__device__ auto narrow(float value) {
  if constexpr (kType == Type::f16) {
    return __half_as_ushort(__float2half_rn(value));
  } else if constexpr (kType == Type::bf16) {
    return __bfloat16_as_ushort(__float2bfloat16_rn(value));
  } else {
    return kType == Type::tf32 ? round_to_tf32(value) : value;
  }
}

template <typename From, typename Convert>
__device__ void convert_all(void* to, const From* from, std::size_t count, Convert convert) {
  using To = decltype(convert(From{}));
  constexpr std::size_t kCount = kStoreBytes / sizeof(To);
  const std::size_t thread = (std::size_t{blockIdx.x} * kCastThreads) + threadIdx.x;
  const std::size_t packs = count / kCount;
  for (std::size_t i = thread; i < packs; i += std::size_t{gridDim.x} * kCastThreads) {
    const auto in = reinterpret_cast<const Pack<From, kCount>*>(from)[i];
    Pack<To, kCount> out;
#pragma unroll
    for (std::size_t j = 0; j < kCount; ++j) out.elements[j] = convert(in.elements[j]);
    static_cast<Pack<To, kCount>*>(to)[i] = out;
  }
  const std::size_t tail = (packs * kCount) + thread;
  if (tail < count) static_cast<To*>(to)[tail] = convert(from[tail]);
}

template <Type kType>
__global__ void cast_kernel(void* to, const float* from, std::size_t count) {
  convert_all(to, from, count, [](float value) { return narrow<kType>(value); });
}

/// Two exact divisions for each pixel would be slower than memory, so a block first makes a table
/// of all 256 answers.
template <Type kType>
__global__ void normalize_kernel(void* to, const std::uint8_t* pixels, std::size_t count,
                                 Normalization normalization) {
  static_assert(kCastThreads == 256);
  __shared__ decltype(narrow<kType>(0)) table[kCastThreads];  // NOLINT(modernize-avoid-c-arrays)
  table[threadIdx.x] = narrow<kType>(normalization(static_cast<std::uint8_t>(threadIdx.x)));
  __syncthreads();
  convert_all(to, pixels, count, [&](std::uint8_t pixel) { return table[pixel]; });
}

unsigned blocks_for(std::size_t count, Type type) {
  const std::size_t blocks = ceil_div(count * size_of(type), kStoreBytes * kCastThreads);
  return static_cast<unsigned>(std::clamp<std::size_t>(blocks, 1, kMostCastBlocks));
}

template <typename Function>
Function for_type(Type type, Function f32, Function tf32, Function f16, Function bf16) {
  if (type == Type::f64) throw std::invalid_argument("there is no fast cast to FP64");
  if (type == Type::f32 || type == Type::tf32) return type == Type::f32 ? f32 : tf32;
  return type == Type::f16 ? f16 : bf16;
}

}  // namespace

void cast(void* to, Type type, const float* from, std::size_t count, cudaStream_t stream) {
  const auto kernel = for_type(type, cast_kernel<Type::f32>, cast_kernel<Type::tf32>,
                               cast_kernel<Type::f16>, cast_kernel<Type::bf16>);
  kernel<<<blocks_for(count, type), kCastThreads, 0, stream>>>(to, from, count);
  check(cudaGetLastError(), "the cast kernel");
}

void normalize(void* to, Type type, const std::uint8_t* pixels, std::size_t count,
               Normalization normalization, cudaStream_t stream) {
  const auto kernel = for_type(type, normalize_kernel<Type::f32>, normalize_kernel<Type::tf32>,
                               normalize_kernel<Type::f16>, normalize_kernel<Type::bf16>);
  kernel<<<blocks_for(count, type), kCastThreads, 0, stream>>>(to, pixels, count, normalization);
  check(cudaGetLastError(), "the normalization kernel");
}

}  // namespace gemmscope::cuda
