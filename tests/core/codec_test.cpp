// Integers and scales. tests/cuda holds the floating-point types to CUDA's.

#include "core/numeric/codec.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/numeric/numbers.hpp"

namespace gemmscope {
namespace {

constexpr Codec kInt8 = codec_of(Type::i8);

TEST(Codec, IntegersRoundToEvenAndSaturateUnderEveryZeroPoint) {
  for (const Codec codec : {kInt8, codec_of(Type::i4)}) {
    for (auto zero = static_cast<int>(codec.lowest); zero <= static_cast<int>(codec.largest);
         ++zero) {
      for (int halves = -600; halves <= 600; ++halves) {
        const float tie = static_cast<float>(halves) / 2;
        for (const float value :
             {std::nextafter(tie, -1e9F), tie, std::nextafter(tie, 1e9F), tie * 1e30F}) {
          const float expected = std::clamp(std::nearbyint(value) + static_cast<float>(zero),
                                            codec.lowest, codec.largest);
          ASSERT_EQ(decode_integer(encode_integer(value, zero, codec), 0), expected)
              << value << ' ' << zero;
        }
      }
    }
  }
}

TEST(Codec, EveryGapOfANarrowFloatRoundsToNearestWithTiesToEven) {
  for (const Type type : {Type::e4m3, Type::e5m2, Type::e2m1}) {
    const Codec codec = codec_of(type);
    EXPECT_EQ(decode_float(1, codec), format_of(type).smallest);
    std::uint8_t code = 0;
    for (; decode_float(code, codec) < codec.largest; ++code) {
      const float middle = (decode_float(code, codec) + decode_float(code + 1, codec)) / 2;
      ASSERT_EQ(encode_float(std::nextafter(middle, 0.0F), codec), code);
      ASSERT_EQ(encode_float(middle, codec), code + (code % 2));
      ASSERT_EQ(encode_float(-std::nextafter(middle, 1e9F), codec), (code + 1U) | codec.sign);
    }
    EXPECT_EQ(encode_float(1e30F, codec), code);
  }
}

TEST(Codec, AScaleFillsItsType) {
  EXPECT_EQ(scale_for({-1, 896}, codec_of(Type::e4m3), {}).step, 2);
  EXPECT_EQ(scale_for({-16, 7}, codec_of(Type::i4), {}).step, 2);
  const Scale pixels = scale_for({0, 510}, kInt8, {.zero_point = true});
  EXPECT_EQ(pixels.step, 2);
  EXPECT_EQ(pixels.zero, -128);
  EXPECT_EQ(scale_for({-55, 200}, kInt8, {.zero_point = true}).zero, -73);
  EXPECT_EQ(scale_for({0, 449}, codec_of(Type::e4m3), {.format = ScaleFormat::e8m0}).step, 2);
  // 6.6 / 6 / 0.5 is 2.2, and the nearest E4M3 is 2.25.
  EXPECT_EQ(
      scale_for({0, 6.6F}, codec_of(Type::e2m1), {.format = ScaleFormat::e4m3, .outer = 0.5}).step,
      1.125);
}

TEST(Codec, AnEmptyTinyOrHugeRangeStillHasAUsableScale) {
  for (const Interval range : {Interval{}, {0, 1e-44F}, {-3e38F, 3e38F}}) {
    const Scale scale = scale_for(range, kInt8, {.zero_point = true});
    EXPECT_TRUE(std::isfinite(scale.step) && std::isfinite(1 / scale.step)) << range.high;
    EXPECT_EQ(real_value(Encoder<true>(kInt8, scale)(0), kInt8, scale), 0);
  }
}

TEST(Codec, TwoHalvesKeep22BitsAtAnySize) {
  for (const float size : {0x1p-70F, 1.0F, 0x1p70F}) {
    EXPECT_EQ(round_to_halves(size * (1 + 0x1p-12F + 0x1p-22F)), size * (1 + 0x1p-12F + 0x1p-22F));
    EXPECT_EQ(round_to_halves(size * (1 + 0x1p-12F + 0x1p-23F)), size * (1 + 0x1p-12F));
  }
}

}  // namespace
}  // namespace gemmscope
