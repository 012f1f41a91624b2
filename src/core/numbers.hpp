// Number formats on the host, for the types of at most 32 bits.

#pragma once

#include <span>

#include "core/precision.hpp"

namespace gemmscope {

/// The range and resolution of a type.
struct Format {
  double roundoff = 0;  ///< Half an ulp of 1: the most relative error of one rounding.
  double smallest = 0;  ///< The least positive value, a subnormal.
  double largest = 0;   ///< The greatest finite value.
};

Format format_of(Type type);

/// Stores `values` as `type`, to nearest with ties to even. What is too large becomes infinite.
void encode(std::span<const float> values, Type type, void* to);

/// Reads `values.size()` numbers of `type`.
void decode(const void* from, Type type, std::span<float> values);

/// `value` as `type` holds it.
float round_to(Type type, float value);

}  // namespace gemmscope
