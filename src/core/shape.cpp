#include "core/shape.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

#include "core/errors.hpp"
#include "core/problem.hpp"

namespace gemmscope {
namespace {

// In the order of the enumeration.
constexpr auto kLayouts = std::to_array<std::string_view>({"nt", "nn", "tn", "tt"});

}  // namespace

std::string to_string(const Shape& shape) {
  return fmt::format("{}x{}x{}", shape.m, shape.n, shape.k);
}

std::string_view name_of(Layout layout) { return kLayouts.at(static_cast<std::size_t>(layout)); }

std::string to_string(const Gemm& gemm) {
  std::string text = to_string(gemm.shape);
  if (gemm.batch != 1) text += fmt::format("_b{}", gemm.batch);
  if (gemm.layout != Layout::nt) text += fmt::format("_{}", name_of(gemm.layout));
  return text;
}

Gemm parse_gemm(std::string_view text) {
  Gemm gemm;
  std::string_view rest = text;
  for (std::size_t i = 0; i < kLayouts.size(); ++i) {
    if (!rest.ends_with(fmt::format("_{}", kLayouts.at(i)))) continue;
    gemm.layout = static_cast<Layout>(i);
    rest.remove_suffix(3);
    break;
  }
  if (const std::size_t mark = rest.rfind("_b"); mark != std::string_view::npos) {
    gemm.batch = parse_size(rest.substr(mark + 2), fmt::format("the batch count in '{}'", text));
    rest = rest.substr(0, mark);
  }
  gemm.shape = parse_shape(rest);
  return gemm;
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
