#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gemmscope {

/// The sides of Y[m, n] = X[m, k] · W[n, k]ᵀ.
struct Shape {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;

  bool operator==(const Shape&) const = default;
};

/// "MxNxK".
std::string to_string(const Shape& shape);

/// Reads a whole number from 1 to kLongestSide. Throws InputError, which calls the number `what`.
std::int64_t parse_size(std::string_view text, std::string_view what);

/// Reads "MxNxK". Throws InputError.
Shape parse_shape(std::string_view text);

}  // namespace gemmscope
