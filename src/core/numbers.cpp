#include "core/numbers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace gemmscope {
namespace {

constexpr std::uint32_t kSign = 0x8000'0000U;
constexpr std::uint32_t kQuietNan = 0x7FC0'0000U;

/// The bits of `value`, rounded so that the lowest `Dropped` are zero.
template <unsigned Dropped>
std::uint32_t rounded_bits(float value) {
  constexpr std::uint32_t kLow = (1U << Dropped) - 1;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  // A carry out of a NaN's payload would turn it into a number.
  return std::isnan(value) ? kQuietNan : (bits + (kLow / 2) + ((bits >> Dropped) & 1U)) & ~kLow;
}

float to_tf32(float value) { return std::bit_cast<float>(rounded_bits<13>(value)); }

std::uint16_t to_bf16(float value) {
  return static_cast<std::uint16_t>(rounded_bits<16>(value) >> 16U);
}

float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

std::uint16_t to_f16(float value) {
  constexpr std::uint32_t kExponentShift = (127U - 15U) << 23U;
  const float size = std::abs(value);
  std::uint32_t bits = 0x7E00;  // NaN fails every comparison below.
  if (size >= 65520.0F) {
    bits = 0x7C00;
  } else if (size >= 0x1p-14F) {
    bits = (rounded_bits<13>(size) - kExponentShift) >> 13U;
  } else if (size >= 0) {
    bits = static_cast<std::uint32_t>(std::nearbyint(size * 0x1p24F));
  }
  return static_cast<std::uint16_t>(bits | ((std::bit_cast<std::uint32_t>(value) & kSign) >> 16U));
}

float from_f16(std::uint16_t half) {
  const std::uint32_t bits = half;
  const std::uint32_t shifted = (bits & 0x7FFFU) << 13U;
  // The product moves the exponent's bias from 15 to 127, and is right for subnormals too.
  const std::uint32_t size =
      (bits & 0x7C00U) == 0x7C00U
          ? shifted | 0x7F80'0000U
          : std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
  return std::bit_cast<float>(size | ((bits << 16U) & kSign));
}

[[noreturn]] void too_wide() { throw std::invalid_argument("FP64 does not pass through a float"); }

}  // namespace

Format format_of(Type type) {
  switch (type) {
    case Type::f32:
      return {.roundoff = 0x1p-24, .smallest = 0x1p-149, .largest = 0x1.fffffep127};
    case Type::tf32:
      return {.roundoff = 0x1p-11, .smallest = 0x1p-136, .largest = 0x1.ffcp127};
    case Type::f16:
      return {.roundoff = 0x1p-11, .smallest = 0x1p-24, .largest = 65504};
    case Type::bf16:
      return {.roundoff = 0x1p-8, .smallest = 0x1p-133, .largest = 0x1.fep127};
    case Type::f64:
      break;
  }
  return {.roundoff = 0x1p-53,
          .smallest = std::numeric_limits<double>::denorm_min(),
          .largest = std::numeric_limits<double>::max()};
}

void encode(std::span<const float> values, Type type, void* to) {
  switch (type) {
    case Type::f32:
      std::memmove(to, values.data(), values.size_bytes());
      break;
    case Type::tf32:
      std::ranges::transform(values, static_cast<float*>(to), to_tf32);
      break;
    case Type::f16:
      std::ranges::transform(values, static_cast<std::uint16_t*>(to), to_f16);
      break;
    case Type::bf16:
      std::ranges::transform(values, static_cast<std::uint16_t*>(to), to_bf16);
      break;
    case Type::f64:
      too_wide();
  }
}

void decode(const void* from, Type type, std::span<float> values) {
  const auto* halves = static_cast<const std::uint16_t*>(from);
  switch (type) {
    case Type::f32:
    case Type::tf32:
      std::memmove(values.data(), from, values.size_bytes());
      break;
    case Type::f16:
      std::transform(halves, halves + values.size(), values.begin(), from_f16);
      break;
    case Type::bf16:
      std::transform(halves, halves + values.size(), values.begin(), from_bf16);
      break;
    case Type::f64:
      too_wide();
  }
}

float round_to(Type type, float value) {
  switch (type) {
    case Type::tf32:
      return to_tf32(value);
    case Type::f16:
      return from_f16(to_f16(value));
    case Type::bf16:
      return from_bf16(to_bf16(value));
    case Type::f32:
    case Type::f64:
      break;
  }
  return value;
}

}  // namespace gemmscope
