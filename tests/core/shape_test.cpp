#include "core/shape.hpp"

#include "input_error.hpp"

namespace gemmscope::test {
namespace {

TEST(Shape, IsReadAndWrittenAsMByNByK) {
  EXPECT_EQ(parse_shape("512x10x8192"), (Shape{.m = 512, .n = 10, .k = 8192}));
  EXPECT_EQ(to_string({.m = 1, .n = 2, .k = 1073741824}), "1x2x1073741824");
}

TEST(Shape, AnythingElseIsRefusedByName) {
  for (const char* text : {"", "4x4", "4x4x4x4", "4xx4", "0x4x4", "4x-4x4", "4x4x4.5", "4x4x 4",
                           "4x4x1073741825", "99999999999999999999x4x4"}) {
    EXPECT_THAT([&] { parse_shape(text); }, is_refused_with(text));
  }
}

}  // namespace
}  // namespace gemmscope::test
