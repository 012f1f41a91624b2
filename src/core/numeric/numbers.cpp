#include "core/numeric/numbers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "core/numeric/codec.hpp"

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

std::uint8_t to_narrow(float value, const Codec& codec) {
  return codec.is_integer() ? encode_integer(value, 0, codec) : encode_float(value, codec);
}

[[noreturn]] void too_wide() { throw std::invalid_argument("int32 does not pass through a float"); }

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
    case Type::e4m3:
      return {.roundoff = 0x1p-4, .smallest = 0x1p-9, .largest = codec_of(type).largest};
    case Type::e5m2:
      return {.roundoff = 0x1p-3, .smallest = 0x1p-16, .largest = codec_of(type).largest};
    case Type::e2m1:
      return {.roundoff = 0x1p-2, .smallest = 0.5, .largest = codec_of(type).largest};
    case Type::i8:
    case Type::i4:
      return {.smallest = 1, .largest = codec_of(type).largest};
    case Type::i32:
      return {.smallest = 1, .largest = std::numeric_limits<std::int32_t>::max()};
    case Type::f64:
      break;
  }
  return {.roundoff = 0x1p-53,
          .smallest = std::numeric_limits<double>::denorm_min(),
          .largest = std::numeric_limits<double>::max()};
}

Limits limits_of(Type type) {
  const Format format = format_of(type);
  if (format.roundoff == 0) {
    // A rounded zero point can leave an end of the very range that it was made for half a step out.
    constexpr float kMargin = 0.51F;
    return {codec_of(type).lowest - kMargin, codec_of(type).largest + kMargin, 0.5F};
  }
  const double half_step = std::ldexp(format.roundoff, std::ilogb(format.largest));
  const float high = std::nextafter(static_cast<float>(format.largest + half_step), 0.0F);
  return {-high, high, static_cast<float>(format.smallest / 2)};
}

void encode(std::span<const float> values, Type type, void* to) {
  switch (type) {
    case Type::f32:
      if (!values.empty()) std::memmove(to, values.data(), values.size_bytes());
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
      std::ranges::copy(values, static_cast<double*>(to));
      break;
    case Type::e4m3:
    case Type::e5m2:
    case Type::e2m1:
    case Type::i8:
    case Type::i4:
      std::ranges::transform(
          values, static_cast<std::uint8_t*>(to),
          [codec = codec_of(type)](float value) { return to_narrow(value, codec); });
      break;
    case Type::i32:
      too_wide();
  }
}

void decode(const void* from, Type type, std::span<float> values) {
  const auto* halves = static_cast<const std::uint16_t*>(from);
  switch (type) {
    case Type::f32:
    case Type::tf32:
      if (!values.empty()) std::memmove(values.data(), from, values.size_bytes());
      break;
    case Type::f16:
      std::transform(halves, halves + values.size(), values.begin(), from_f16);
      break;
    case Type::bf16:
      std::transform(halves, halves + values.size(), values.begin(), from_bf16);
      break;
    case Type::f64:
      std::ranges::transform(std::span(static_cast<const double*>(from), values.size()),
                             values.begin(),
                             [](double value) { return static_cast<float>(value); });
      break;
    case Type::e4m3:
    case Type::e5m2:
    case Type::e2m1:
    case Type::i8:
    case Type::i4:
      std::ranges::transform(
          std::span(static_cast<const std::uint8_t*>(from), values.size()), values.begin(),
          [codec = codec_of(type)](std::uint8_t code) { return real_value(code, codec, {}); });
      break;
    case Type::i32:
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
    case Type::e4m3:
    case Type::e5m2:
    case Type::e2m1:
    case Type::i8:
    case Type::i4:
      return real_value(to_narrow(value, codec_of(type)), codec_of(type), {});
    case Type::i32:
      too_wide();
    case Type::f32:
    case Type::f64:
      break;
  }
  return value;
}

float round_to_halves(float value) {
  const float high = to_tf32(value);
  return std::isfinite(high) ? high + to_tf32(value - high) : value;
}

}  // namespace gemmscope
