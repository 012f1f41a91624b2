#pragma once

// The types that `simt` multiplies.

#include <cstdint>

#include "kernels/common/format.cuh"

namespace gemmscope::gpu {

template <typename Element>
inline constexpr bool kIsInteger = std::is_same_v<Element, std::int8_t>;

template <typename Element>
using FormatOf = std::conditional_t<kIsInteger<Element>, Int8, Plain<Element>>;

template <typename Use>
auto with_simt_element(Type type, const Use& use) {
  return type == Type::i8 ? use(std::int8_t{}) : with_element(type, use);
}

/// Adds the four products of two words of INT8.
__device__ inline int add_products(int sum, unsigned a, unsigned b) {
  return __dp4a(static_cast<int>(a), static_cast<int>(b), sum);
}

}  // namespace gemmscope::gpu
