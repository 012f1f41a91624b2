#pragma once

// Values as people type them. Each `parse` function throws InputError, which calls the value
// `what`.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/shape.hpp"

namespace gemmscope {

std::string lower_case(std::string_view text);

/// The items between commas or spaces, in lower case. There is at least one.
std::vector<std::string> parse_list(std::string_view text, std::string_view what);

std::vector<std::int64_t> parse_sizes(std::string_view text, std::string_view what);

/// Shapes with x, X, * or the multiplication sign between their sides. The shell may have split one
/// at its spaces, and one word may hold several.
std::vector<Shape> parse_shapes(std::span<const std::string> words);

/// The same, but each may have a batch count and a layout, and there may be none.
std::vector<Gemm> parse_gemms(std::span<const std::string> words);

std::uint64_t parse_unsigned(std::string_view text, std::string_view what);

/// A finite number.
float parse_real(std::string_view text, std::string_view what);

/// A number above 0 and up to 100, with or without a percent sign. Empty if `text` is not that.
std::optional<double> percentage_in(std::string_view text);

/// A finite number that is not below `least`.
double parse_at_least(std::string_view text, double least, std::string_view what);

}  // namespace gemmscope
