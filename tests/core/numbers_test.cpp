#include "core/numeric/numbers.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>

namespace gemmscope {
namespace {

float value_of(Type type, unsigned bits) {
  const auto half = static_cast<std::uint16_t>(bits);
  float value = 0;
  decode(&half, type, {&value, 1});
  return value;
}

unsigned bits_of(Type type, float value) {
  std::uint16_t half = 0;
  encode({&value, 1}, type, &half);
  return half;
}

TEST(Numbers, KnownBitPatternsHaveTheirValues) {
  EXPECT_EQ(value_of(Type::f16, 0x3C00), 1);
  EXPECT_EQ(value_of(Type::f16, 0xC100), -2.5);
  EXPECT_EQ(value_of(Type::bf16, 0xC020), -2.5);
  EXPECT_EQ(value_of(Type::f16, 0x7BFF), format_of(Type::f16).largest);
  EXPECT_EQ(value_of(Type::bf16, 0x7F7F), format_of(Type::bf16).largest);
  for (const Type type : {Type::f16, Type::bf16}) {
    EXPECT_EQ(value_of(type, 1), format_of(type).smallest);
    EXPECT_TRUE(std::isnan(value_of(type, 0xFFFF)));
  }
}

TEST(Numbers, EveryGapRoundsToNearestWithTiesToEven) {
  for (const Type type : {Type::f16, Type::bf16}) {
    for (unsigned bits = 0; std::isfinite(value_of(type, bits + 1)); ++bits) {
      const float low = value_of(type, bits);
      const float high = value_of(type, bits + 1);
      const float middle = low + ((high - low) / 2);
      ASSERT_EQ(bits_of(type, -low), bits | 0x8000U);
      ASSERT_EQ(bits_of(type, std::nextafter(middle, low)), bits);
      ASSERT_EQ(bits_of(type, middle), bits + (bits % 2));
      ASSERT_EQ(bits_of(type, std::nextafter(middle, high)), bits + 1);
    }
  }
}

TEST(Numbers, Tf32KeepsTenBits) {
  EXPECT_EQ(round_to(Type::tf32, 1 + 0x1p-11F), 1);
  EXPECT_EQ(round_to(Type::tf32, 1 + 0x3p-11F), 1 + 0x1p-9F);
}

TEST(Numbers, OverflowIsInfiniteAndNanStaysNan) {
  EXPECT_EQ(round_to(Type::f16, 65519), 65504);
  EXPECT_TRUE(std::isinf(round_to(Type::f16, 65520)));
  for (const Type type : {Type::tf32, Type::f16, Type::bf16}) {
    EXPECT_TRUE(std::isnan(round_to(type, std::bit_cast<float>(0xFFFF'FFFFU))));
    EXPECT_TRUE(std::isnan(round_to(type, std::bit_cast<float>(0x7F80'0001U))));
  }
}

}  // namespace
}  // namespace gemmscope
