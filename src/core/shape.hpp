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

/// How row-major operands lie, as the letters of Y = op(X) · op(W): `n` as it is, `t` transposed.
enum class Layout : std::uint8_t {
  nt,  ///< X[m, k] and W[n, k], as in a linear layer.
  nn,  ///< X[m, k] and W[k, n], as in the gradient of its input.
  tn,  ///< X[k, m] and W[k, n], as in the gradient of its weights.
  tt,  ///< X[k, m] and W[n, k].
};

std::string_view name_of(Layout layout);

/// Whether the operand's rows are its K side.
constexpr bool is_x_transposed(Layout layout) {
  return layout == Layout::tn || layout == Layout::tt;
}
constexpr bool is_w_transposed(Layout layout) {
  return layout == Layout::nn || layout == Layout::tn;
}

/// `batch` products of one shape, whose matrices follow each other with no gap.
struct Gemm {
  Shape shape;
  std::int64_t batch = 1;
  Layout layout = Layout::nt;

  bool operator==(const Gemm&) const = default;
};

/// "MxNxK", then "_b16" and "_nn" where they are not the default.
std::string to_string(const Gemm& gemm);

/// Reads what `to_string` writes. Throws InputError.
Gemm parse_gemm(std::string_view text);

/// "MxNxK".
std::string to_string(const Shape& shape);

/// Reads a whole number from 1 to kLongestSide. Throws InputError, which calls the number `what`.
std::int64_t parse_size(std::string_view text, std::string_view what);

/// Reads "MxNxK". Throws InputError.
Shape parse_shape(std::string_view text);

}  // namespace gemmscope
