#pragma once

// Numbers of 16 and 32 bits in words and chunks.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "core/numeric/precision.hpp"
#include "kernels/common/params.hpp"

namespace gemmscope::gpu {

template <typename Element>
inline constexpr int kPerChunk = kChunkBytes / sizeof(Element);

/// Calls `use` with a value of the C++ type that stores `type`.
template <typename Use>
auto with_element(Type type, const Use& use) {
  if (size_of(type) == sizeof(float)) return use(float{});
  return type == Type::f16 ? use(__half{}) : use(__nv_bfloat16{});
}

__device__ inline unsigned word_of(const uint4& chunk, int i) {
  const unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
  return words[i];
}

__device__ inline __half2 as_half2(unsigned word) { return reinterpret_cast<const __half2&>(word); }

__device__ inline unsigned as_word(__half2 pair) { return reinterpret_cast<const unsigned&>(pair); }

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
    return as_word(__floats2half2_rn(low, high));
  } else {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return reinterpret_cast<const unsigned&>(pair);
  }
}

}  // namespace gemmscope::gpu
