#include "analysis/cases/crossover.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

namespace gemmscope {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

using Curve = std::function<double(std::int64_t size)>;

constexpr SearchRange kExact{.first = 1, .last = 4096, .margin = 0.02, .resolution = 0};

Advantage exact(Curve curve) {
  return [curve = std::move(curve)](std::int64_t size) { return std::vector{curve(size)}; };
}

/// Nine readings with up to 7% of noise either way, and a stall of either side in one of 20.
Advantage noisy(Curve curve, unsigned seed) {
  return [curve = std::move(curve), random = std::mt19937(seed)](std::int64_t size) mutable {
    std::vector readings(9, curve(size));
    for (double& reading : readings) {
      const double noise = 0.93 + (0.14 * static_cast<double>(random() % 1001) / 1000);
      const auto draw = random() % 40;
      reading *= noise * (draw == 0 ? 3.0 : 1.0) / (draw == 1 ? 3.0 : 1.0);
    }
    return readings;
  };
}

double even_at_300(std::int64_t size) { return std::sqrt(static_cast<double>(size) / 300); }

TEST(Crossover, FindsAStepExactly) {
  for (const std::int64_t step : {2, 3, 64, 65, 1000, 4096}) {
    const auto found =
        find_crossover(kExact, exact([&](auto size) { return size >= step ? 2.0 : 0.5; }));
    EXPECT_EQ(found.wins, Wins::sometimes);
    EXPECT_THAT(found.crossings, ElementsAre(FieldsAre(step - 1, step, true)));
  }
}

TEST(Crossover, TheIntervalSpansTheTies) {
  // 0.98 squared and 1.02 squared, times 300, are 288.1 and 312.1.
  EXPECT_THAT(find_crossover(kExact, exact(even_at_300)).crossings,
              ElementsAre(FieldsAre(288, 313, true)));
}

TEST(Crossover, ReportsEveryCrossing) {
  const auto curve = [](auto size) { return size >= 10 && (size < 100 || size >= 700) ? 2 : 0.5; };
  EXPECT_THAT(
      find_crossover(kExact, exact(curve)).crossings,
      ElementsAre(FieldsAre(9, 10, true), FieldsAre(99, 100, false), FieldsAre(699, 700, true)));
}

TEST(Crossover, ATieAtEitherEndIsNoWin) {
  const auto curve = [](auto size) { return size >= 50 && size < 3000 ? 2.0 : 1.0; };
  EXPECT_THAT(find_crossover(kExact, exact(curve)).crossings,
              ElementsAre(FieldsAre(49, 50, true), FieldsAre(2999, 3000, false)));
}

TEST(Crossover, ASizeWithNoReadingsTies) {
  const auto advantage = [](std::int64_t size) {
    return size >= 20 && size < 90 ? std::vector<double>() : std::vector{size < 20 ? 0.5 : 2};
  };
  EXPECT_THAT(find_crossover(kExact, advantage).crossings, ElementsAre(FieldsAre(19, 90, true)));
}

TEST(Crossover, BisectsOnlyAtRoundSizesHoweverLongTheTies) {
  const auto curve = [](std::int64_t size) {
    EXPECT_EQ(size % 8, 0) << size;
    if (size < 100) return 0.5;
    return size < 700 ? 1.0 : 2.0;
  };
  EXPECT_THAT(find_crossover({.first = 64, .last = 4096}, exact(curve)).crossings,
              ElementsAre(FieldsAre(96, 704, true)));
}

TEST(Crossover, StaysInsideItsRange) {
  const auto curve = [](std::int64_t size) {
    EXPECT_TRUE(size >= 24 && size <= 250) << size;
    return even_at_300(size);
  };
  EXPECT_EQ(find_crossover({.first = 24, .last = 250}, exact(curve)).wins, Wins::never);
  EXPECT_EQ(find_crossover({.first = 400, .last = 400}, exact(even_at_300)).wins, Wins::always);
}

TEST(Crossover, NoiseWidensTheIntervalButKeepsTheAnswerInIt) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    int sizes = 0;
    const auto counted = [&](std::int64_t size) {
      ++sizes;
      return even_at_300(size);
    };
    EXPECT_THAT(find_crossover({.last = 4096}, noisy(counted, seed)).crossings,
                ElementsAre(FieldsAre(testing::AllOf(testing::Ge(128), testing::Lt(300)),
                                      testing::AllOf(testing::Gt(300), testing::Le(512)), true)))
        << seed;
    EXPECT_LE(sizes, 24) << seed;
  }
}

TEST(Crossover, NoiseInventsNoCrossing) {
  const auto wins = [](double level, unsigned seed) {
    return find_crossover({.last = 4096}, noisy([=](auto) { return level; }, seed)).wins;
  };
  int mistakes = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    mistakes += static_cast<int>(wins(1.3, seed) != Wins::always) +
                static_cast<int>(wins(0.7, seed) != Wins::never) +
                static_cast<int>(wins(1.0, seed) != Wins::never);
  }
  EXPECT_LE(mistakes, 3);
}

TEST(Crossover, RefusesNonsense) {
  EXPECT_THROW(find_crossover({.first = 0, .last = 8}, exact(even_at_300)), std::invalid_argument);
  EXPECT_THROW(find_crossover({.first = 9, .last = 8}, exact(even_at_300)), std::invalid_argument);
  EXPECT_THROW(find_crossover(kExact, exact([](auto) { return std::nan(""); })),
               std::invalid_argument);
}

}  // namespace
}  // namespace gemmscope
