#include "bench/options/values.hpp"

#include <gmock/gmock.h>

#include "bench/options/device_choice.hpp"

namespace gemmscope {
namespace {

using testing::ElementsAre;

std::vector<Shape> shapes(const std::vector<std::string>& words) { return parse_shapes(words); }

TEST(Values, AShapeMayBeTypedInManyWays) {
  const std::vector<std::vector<std::string>> spellings{
      {"2x30x400"},     {"2X30X400"},       {"2×30×400"},
      {"2*30*400"},     {" 2 × 30 × 400 "}, {"2", "x", "30", "X", "400"},
      {"2x", "30x400"}, {"2x30x400,"}};
  for (const auto& words : spellings) {
    EXPECT_THAT(shapes(words), ElementsAre(Shape{2, 30, 400})) << words.front();
  }
}

TEST(Values, ShapesKeepTheirOrder) {
  EXPECT_THAT(shapes({"7x8x9,1x2x3", "4 x 5 x 6"}),
              ElementsAre(Shape{7, 8, 9}, Shape{1, 2, 3}, Shape{4, 5, 6}));
}

TEST(Values, AnyNumberOfBlanksMayLieInAndBetweenShapes) {
  const std::string blanks(100'000, ' ');
  EXPECT_THAT(shapes({"1x2" + blanks + "x3" + blanks + "4x5x6"}),
              ElementsAre(Shape{1, 2, 3}, Shape{4, 5, 6}));
}

TEST(Values, ListsIgnoreCaseAndSpaces) {
  EXPECT_THAT(parse_list(" FP32, bf16 tf32,", "list"), ElementsAre("fp32", "bf16", "tf32"));
  EXPECT_THAT(parse_sizes("512, 1,100", "list"), ElementsAre(512, 1, 100));
}

TEST(Values, NumbersUseTheirWholeRange) {
  EXPECT_EQ(parse_unsigned("18446744073709551615", "seed"), ~std::uint64_t{0});
  EXPECT_EQ(parse_real("-.25", "mean"), -0.25F);
}

TEST(Values, Devices) {
  EXPECT_EQ(parse_device("auto").backend, std::nullopt);
  EXPECT_EQ(parse_device("CPU").backend, Backend::cpu);
  EXPECT_EQ(parse_device("cuda").ordinal, 0);
  EXPECT_EQ(parse_device("cuda:12").backend, Backend::cuda);
  EXPECT_EQ(parse_device("cuda:12").ordinal, 12);
}

}  // namespace
}  // namespace gemmscope
