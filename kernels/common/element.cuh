#pragma once

// The three types that operands are stored in.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "core/precision.hpp"
#include "kernels/common/job.hpp"

namespace gemmscope::gpu {

template <typename Element>
inline constexpr int kPerChunk = kChunkBytes / sizeof(Element);

template <typename Element>
inline constexpr Unit kTensorUnit =
    std::is_same_v<Element, __half> ? Unit::tensor_fp16 : Unit::tensor_bf16;

/// Calls `use` with a value of the 16-bit C++ type that stores `type`.
template <typename Use>
auto with_narrow_element(Type type, const Use& use) {
  return type == Type::f16 ? use(__half{}) : use(__nv_bfloat16{});
}

/// The same for any operand type.
template <typename Use>
auto with_element(Type type, const Use& use) {
  return size_of(type) == sizeof(float) ? use(float{}) : with_narrow_element(type, use);
}

__device__ inline unsigned word_of(const uint4& chunk, int i) {
  const unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
  return words[i];
}

__device__ inline __half2 as_half2(unsigned word) { return reinterpret_cast<const __half2&>(word); }

/// Element `i` of a chunk.
template <typename Element>
__device__ float widen(const uint4& chunk, int i) {
  if constexpr (std::is_same_v<Element, float>) {
    return __uint_as_float(word_of(chunk, i));
  } else if constexpr (std::is_same_v<Element, __half>) {
    const __half2 pair = as_half2(word_of(chunk, i / 2));
    return i % 2 == 0 ? __low2float(pair) : __high2float(pair);
  } else {
    const unsigned pair = word_of(chunk, i / 2);
    return __uint_as_float(i % 2 == 0 ? pair << 16U : pair & 0xFFFF0000U);
  }
}

/// Two numbers, rounded to a 16-bit type, in one word.
template <typename Element>
__device__ unsigned pack(float low, float high) {
  if constexpr (std::is_same_v<Element, __half>) {
    const __half2 pair = __floats2half2_rn(low, high);
    return reinterpret_cast<const unsigned&>(pair);
  } else {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return reinterpret_cast<const unsigned&>(pair);
  }
}

}  // namespace gemmscope::gpu
