#pragma once

// Numbers of 8 bits and fewer. All of this is constexpr, so the GPU runs the code that the host
// tests. No product feeds a sum directly, so a compiler that fuses the two changes no bit.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "core/numeric/quantized.hpp"

namespace gemmscope {

/// How a narrow type's codes are laid out.
struct Codec {
  float lowest = 0;
  float largest = 0;
  float least_normal = 0;
  unsigned mantissa_bits = 0;  ///< 0 for an integer type.
  unsigned sign = 0;           ///< Its bit.

  [[nodiscard]] constexpr bool is_integer() const { return mantissa_bits == 0; }
};

/// `type` has 8 bits or fewer.
constexpr Codec codec_of(Type type) {
  if (type == Type::e4m3) return {-448, 448, 0x1p-6F, 3, 0x80};
  if (type == Type::e5m2) return {-57344, 57344, 0x1p-14F, 2, 0x80};
  if (type == Type::e2m1) return {-6, 6, 1, 1, 0x8};
  return type == Type::i4 ? Codec{-8, 7} : Codec{-128, 127};
}

constexpr std::uint32_t word_of(float value) { return std::bit_cast<std::uint32_t>(value); }
constexpr float float_of(std::uint32_t word) { return std::bit_cast<float>(word); }

constexpr float from_bf16(std::uint16_t bits) { return float_of(std::uint32_t{bits} << 16U); }

/// To nearest with ties to even. As in CUDA, what is too large saturates, even infinity, and NaN
/// sets every bit but the sign.
constexpr std::uint8_t encode_float(float value, const Codec& codec) {
  const std::uint32_t size = word_of(value) & 0x7FFF'FFFFU;
  const std::uint32_t held = std::min(size, word_of(codec.largest));
  const std::uint32_t least = word_of(codec.least_normal);
  const std::uint32_t exponent = std::max(held & 0x7F80'0000U, least);
  // The last place of `big` is worth one step of the narrow type, so FP32's addition rounds.
  const unsigned dropped = 23 - codec.mantissa_bits;
  const std::uint32_t big = exponent + (dropped << 23U);
  const std::uint32_t steps = word_of(float_of(held) + float_of(big)) - big;
  const std::uint32_t sign = (word_of(value) >> 31U) * codec.sign;
  const std::uint32_t code = (((exponent - least) >> dropped) + steps) | sign;
  return static_cast<std::uint8_t>(size > 0x7F80'0000U ? codec.sign - 1 : code);
}

constexpr float decode_float(std::uint8_t code, const Codec& codec) {
  const std::uint32_t size = code & (codec.sign - 1);
  const std::uint32_t one = 1U << codec.mantissa_bits;
  const float normal =
      float_of(((size - one) << (23 - codec.mantissa_bits)) + word_of(codec.least_normal));
  const float step = float_of(word_of(codec.least_normal) - (codec.mantissa_bits << 23U));
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(size)) * step;
  const float value = size < one ? subnormal : normal;
  const std::uint32_t special = (size & (one - 1)) == 0 ? 0x7F80'0000U : 0x7FC0'0000U;
  const std::uint32_t bits = value > codec.largest ? special : word_of(value);
  return float_of((code & codec.sign) == 0 ? bits : bits | 0x8000'0000U);
}

/// The whole number nearest to `value` within the bounds, with ties to even. NaN gives `low`.
constexpr std::int32_t nearest_within(float value, float low, float high) {
  constexpr float kBig = 0x1.8p23F;  // Its last place is worth 1.
  const float raised = value > low ? value : low;
  const float held = raised < high ? raised : high;
  return static_cast<std::int32_t>(word_of(held + kBig) - word_of(kBig));
}

constexpr std::uint8_t encode_integer(float value, std::int32_t zero, const Codec& codec) {
  const auto shift = static_cast<float>(zero);
  return static_cast<std::uint8_t>(
      nearest_within(value, codec.lowest - shift, codec.largest - shift) + zero);
}

constexpr float decode_integer(std::uint8_t code, std::int32_t zero) {
  return static_cast<float>(static_cast<std::int8_t>(code) - zero);
}

/// E8M0 is a bare exponent. It rounds a size up, so that no number under such a scale saturates.
constexpr std::uint8_t encode_e8m0(float value) {
  const std::uint32_t size = word_of(value) & 0x7FFF'FFFFU;
  if (size > 0x7F80'0000U) return 0xFF;
  if (size <= word_of(0x1p-127F)) return 0;
  return static_cast<std::uint8_t>(std::min((size + 0x7F'FFFFU) >> 23U, 254U));
}

constexpr float decode_e8m0(std::uint8_t code) {
  if (code == 0xFF) return std::numeric_limits<float>::quiet_NaN();
  return code == 0 ? 0x1p-127F : float_of(std::uint32_t{code} << 23U);
}

/// The finest scale under which all of `range` fits the type.
constexpr Scale scale_for(Interval range, const Codec& codec, const ScaleRule& rule) {
  const float codes = codec.largest - codec.lowest;
  float step = rule.zero_point ? (range.high / codes) - (range.low / codes)
                               : std::max(range.high / codec.largest, range.low / codec.lowest);
  // A step must have an inverse.
  step = step > 0 ? std::max(step, std::numeric_limits<float>::min()) : 1;
  if (rule.format == ScaleFormat::e8m0) step = decode_e8m0(encode_e8m0(step));
  if (rule.format == ScaleFormat::e4m3) {
    const Codec e4m3 = codec_of(Type::e4m3);
    const std::uint8_t code = encode_float(step / rule.outer, e4m3);
    step = rule.outer * decode_float(code == 0 ? 1 : code, e4m3);
  }
  if (!rule.zero_point) return {.step = step};
  // The middle of the range goes to the middle of the codes.
  const float middle =
      (codec.lowest + codec.largest - (range.low / step) - (range.high / step)) / 2;
  return {.step = step, .zero = nearest_within(middle, codec.lowest, codec.largest)};
}

/// Turns real values into the codes of one scale.
template <bool kInteger>
class Encoder {
 public:
  constexpr Encoder(const Codec& codec, Scale scale)
      : codec_(codec), inverse_(1 / scale.step), zero_(scale.zero) {}

  constexpr std::uint8_t operator()(float value) const {
    return kInteger ? encode_integer(value * inverse_, zero_, codec_)
                    : encode_float(value * inverse_, codec_);
  }

 private:
  Codec codec_;
  float inverse_;
  std::int32_t zero_;
};

/// What a code stands for.
constexpr float real_value(std::uint8_t code, const Codec& codec, Scale scale) {
  return scale.step *
         (codec.is_integer() ? decode_integer(code, scale.zero) : decode_float(code, codec));
}

/// Whether 2:4 pruning drops number `place` of the `count` in `group`, which is that two others are
/// larger in size. Of equals, the earlier one stays.
constexpr bool is_pruned(const float* group, int count, int place) {
  const auto size = [&](int i) { return word_of(group[i]) & 0x7FFF'FFFFU; };
  int ahead = 0;
  for (int i = 0; i < count; ++i) {
    ahead += static_cast<int>(i < place ? size(i) >= size(place) : size(i) > size(place));
  }
  return ahead >= 2;
}

}  // namespace gemmscope
