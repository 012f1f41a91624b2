// Number formats on the host. Values pass through floats.

#pragma once

#include <span>

#include "core/numeric/precision.hpp"
#include "core/numeric/quantized.hpp"

namespace gemmscope {

/// The range and resolution of a type.
struct Format {
  double roundoff = 0;  ///< The most relative error of one rounding; 0 for an integer type.
  double smallest = 0;  ///< The least positive value, a subnormal.
  double largest = 0;   ///< The greatest finite value.
};

Format format_of(Type type);

/// For a type that is narrower than FP32.
Limits limits_of(Type type);

/// Stores `values` as `type`, to nearest with ties to even. What is too large becomes infinite,
/// or saturates in a type of 8 bits or fewer. `type` is not int32.
void encode(std::span<const float> values, Type type, void* to);

/// Reads `values.size()` numbers of `type`.
void decode(const void* from, Type type, std::span<float> values);

/// `value` as `type` holds it.
float round_to(Type type, float value);

/// `value` as the sum of two numbers with FP16's 11 bits and FP32's range.
float round_to_halves(float value);

}  // namespace gemmscope
