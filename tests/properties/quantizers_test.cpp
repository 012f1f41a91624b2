// What holds for any values under the scales and codes that both devices use. tests/conformance
// holds each device to these same functions.

#include <algorithm>
#include <array>

#include "core/numeric/codec.hpp"
#include "core/numeric/numbers.hpp"
#include "support/draws.hpp"

namespace gemmscope::test {
namespace {

struct Scheme {
  Type type;
  ScaleRule rule;
};

constexpr auto kSchemes = std::to_array<Scheme>({{Type::e4m3},
                                                 {Type::e5m2},
                                                 {Type::e2m1},
                                                 {Type::i8},
                                                 {Type::i4},
                                                 {Type::i8, {.zero_point = true}},
                                                 {Type::e4m3, {.format = ScaleFormat::e8m0}}});

/// Of one sign or both, and of like sizes or far apart.
std::vector<float> any_span(Draws& draws) {
  const double size = draws.amount(40);
  const int spread = draws.among({1, 4, 20});
  const int signs = draws.between(0, 2);
  return draws.several(draws.between(1, 64), [&] {
    const bool negative = signs == 2 ? draws.coin() : signs == 1;
    return static_cast<float>((negative ? -size : size) * draws.amount(spread));
  });
}

/// A scheme under the scale that fits some values.
struct Quantizer {
  Quantizer(const Scheme& scheme, const std::vector<float>& values) : codec(codec_of(scheme.type)) {
    Interval range;
    for (const float value : values) range.widen(value);
    scale = scale_for(range, codec, scheme.rule);
  }

  [[nodiscard]] std::uint8_t code(float value) const {
    return codec.is_integer() ? Encoder<true>(codec, scale)(value)
                              : Encoder<false>(codec, scale)(value);
  }
  [[nodiscard]] float rounded(float value) const { return real_value(code(value), codec, scale); }

  Codec codec;
  Scale scale;
};

template <typename Check>
void for_spans(const Check& check) {
  for_seeds(2000, [&](Draws& draws) {
    const Scheme scheme = draws.among(kSchemes);
    SCOPED_TRACE(name_of(scheme.type));
    check(draws, scheme, any_span(draws));
  });
}

TEST(QuantizerProperties, NoValueIsOffByMoreThanHalfAStepOrIsCountedAsSaturated) {
  for_spans([](Draws& /*draws*/, const Scheme& scheme, const std::vector<float>& values) {
    const Quantizer quantizer(scheme, values);
    const Format format = format_of(scheme.type);
    for (const float value : values) {
      const double size = std::abs(value);
      const double half_step =
          std::max(format.roundoff * size, format.smallest * quantizer.scale.step / 2);
      // The scaling itself rounds a few times in FP32.
      ASSERT_NEAR(quantizer.rounded(value), value, half_step + (0x1p-21 * size));
      ASSERT_FALSE(limits_of(scheme.type).under(quantizer.scale).excludes(value)) << value;
    }
  });
}

TEST(QuantizerProperties, APowerOfTwoChangesTheScaleAndNoCode) {
  for_spans([](Draws& draws, const Scheme& scheme, const std::vector<float>& values) {
    const float factor = std::ldexp(1.0F, draws.between(-30, 30));
    std::vector<float> scaled = values;
    for (float& value : scaled) value *= factor;
    const Quantizer before(scheme, values);
    const Quantizer after(scheme, scaled);
    ASSERT_EQ(after.scale.step, before.scale.step * factor);
    for (const float value : values) ASSERT_EQ(after.code(value * factor), before.code(value));
  });
}

TEST(QuantizerProperties, RoundingKeepsZeroTheOrderAndWhatIsRoundedAlready) {
  for_spans([](Draws& /*draws*/, const Scheme& scheme, std::vector<float> values) {
    const Quantizer quantizer(scheme, values);
    ASSERT_EQ(quantizer.rounded(0), 0);
    std::ranges::sort(values);
    for (float& value : values) {
      value = quantizer.rounded(value);
      ASSERT_EQ(quantizer.rounded(value), value);
    }
    ASSERT_TRUE(std::ranges::is_sorted(values));
  });
}

TEST(QuantizerProperties, AScaleInE4m3IsWithinItsRoundingOfTheFinest) {
  for_seeds(2000, [](Draws& draws) {
    const std::vector<float> values = any_span(draws);
    const float finest = Quantizer({Type::e2m1}, values).scale.step;
    const float outer = finest / static_cast<float>(draws.amount(6));
    const Quantizer nvfp4({Type::e2m1, {.format = ScaleFormat::e4m3, .outer = outer}}, values);
    EXPECT_NEAR(nvfp4.scale.step, finest, format_of(Type::e4m3).roundoff * finest);
  });
}

TEST(QuantizerProperties, PruningKeepsTheTwoLargestOfAGroupEvenAmongTies) {
  for_seeds(2000, [](Draws& draws) {
    const int count = draws.between(1, 4);
    const std::vector<float> group = draws.several(count, [&] {
      return draws.coin() ? draws.finite_float() : draws.among({0.0F, -0.0F, 1.0F, -1.0F});
    });
    std::vector<float> sizes;
    std::vector<float> kept;
    for (int place = 0; place < count; ++place) {
      sizes.push_back(std::abs(group.at(place)));
      if (!is_pruned(group.data(), count, place)) kept.push_back(sizes.back());
    }
    std::ranges::sort(sizes, std::greater());
    std::ranges::sort(kept, std::greater());
    sizes.resize(std::min(count, 2));
    EXPECT_EQ(kept, sizes);
  });
}

}  // namespace
}  // namespace gemmscope::test
