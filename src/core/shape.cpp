#include "core/shape.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "core/errors.hpp"
#include "core/problem.hpp"

namespace gemmscope {

std::string to_string(const Shape& shape) {
  return fmt::format("{}x{}x{}", shape.m, shape.n, shape.k);
}

std::int64_t parse_size(std::string_view text, std::string_view what) {
  std::int64_t size = 0;
  const char* begin = std::to_address(text.begin());
  const char* end = begin + text.size();
  if (std::from_chars(begin, end, size).ptr != end || size < 1 || size > kLongestSide) {
    throw InputError(
        fmt::format("{} must be a whole number from 1 to {}, not '{}'", what, kLongestSide, text));
  }
  return size;
}

Shape parse_shape(std::string_view text) {
  if (std::ranges::count(text, 'x') != 2) {
    throw InputError(fmt::format("'{}' is not a shape: write MxNxK, such as 512x4096x1024", text));
  }
  const auto side = [&](std::size_t begin, std::size_t end, char name) {
    return parse_size(text.substr(begin, end - begin), fmt::format("{} in '{}'", name, text));
  };
  const std::size_t first = text.find('x');
  const std::size_t second = text.rfind('x');
  return {.m = side(0, first, 'M'),
          .n = side(first + 1, second, 'N'),
          .k = side(second + 1, text.size(), 'K')};
}

}  // namespace gemmscope
