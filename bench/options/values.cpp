#include "bench/options/values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "core/errors.hpp"
#include "sources/text.hpp"

namespace gemmscope {
namespace {

constexpr std::string_view kSeparators = ", \t\r\n";

template <typename Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number number{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || stop != text.data() + text.size()) return std::nullopt;
  return number;
}

/// The shapes in `words`, each with a bare x between its sides. There may be none.
std::vector<std::string> shape_texts(std::span<const std::string> words) {
  std::string text = lower_case(fmt::format("{}", fmt::join(words, " ")));
  text = sources::replaced(sources::replaced(text, "×", "x"), "*", "x");
  std::string joined;
  for (const std::string_view piece : sources::split(text, 'x')) {
    joined.append(sources::trim(piece, " \t\r\n")) += 'x';
  }
  joined.pop_back();
  if (sources::trim(joined, kSeparators).empty()) return {};
  return parse_list(joined, "a shape");
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string> parse_list(std::string_view text, std::string_view what) {
  std::vector<std::string> items;
  for (std::size_t begin = text.find_first_not_of(kSeparators); begin != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kSeparators, begin);
    items.push_back(lower_case(text.substr(begin, end - begin)));
    begin = text.find_first_not_of(kSeparators, end);
  }
  if (items.empty()) throw InputError(fmt::format("{} needs at least one value", what));
  return items;
}

std::vector<std::int64_t> parse_sizes(std::string_view text, std::string_view what) {
  std::vector<std::int64_t> sizes;
  for (const std::string& item : parse_list(text, what)) {
    // Otherwise 4,096 would run as 4 and 96.
    if (!sizes.empty() && item.size() == 3 && item.front() == '0') {
      throw InputError(
          fmt::format("{} takes numbers with no separator of thousands, not '{}'", what, text));
    }
    sizes.push_back(parse_size(item, what));
  }
  return sizes;
}

std::vector<Shape> parse_shapes(std::span<const std::string> words) {
  std::vector<Shape> shapes;
  for (const std::string& text : shape_texts(words)) shapes.push_back(parse_shape(text));
  if (shapes.empty()) throw InputError("gemm needs a shape, MxNxK, such as 512x4096x1024");
  return shapes;
}

std::vector<Gemm> parse_gemms(std::span<const std::string> words) {
  std::vector<Gemm> gemms;
  for (const std::string& text : shape_texts(words)) gemms.push_back(parse_gemm(text));
  return gemms;
}

std::uint64_t parse_unsigned(std::string_view text, std::string_view what) {
  if (const auto number = whole_text_as<std::uint64_t>(text)) return *number;
  throw InputError(fmt::format("{} must be a whole number from 0 to {}, not '{}'", what,
                               std::numeric_limits<std::uint64_t>::max(), text));
}

float parse_real(std::string_view text, std::string_view what) {
  const auto number = whole_text_as<float>(text);
  if (number && std::isfinite(*number)) return *number;
  throw InputError(fmt::format("{} must be one finite number, not '{}'", what, text));
}

std::optional<double> percentage_in(std::string_view text) {
  if (text.ends_with('%')) text.remove_suffix(1);
  const auto number = whole_text_as<double>(text);
  return number && *number > 0 && *number <= 100 ? number : std::nullopt;
}

double parse_at_least(std::string_view text, double least, std::string_view what) {
  const auto number = whole_text_as<double>(text);
  if (number && std::isfinite(*number) && *number >= least) return *number;
  throw InputError(
      fmt::format("{} must be a finite number, {} or more, not '{}'", what, least, text));
}

}  // namespace gemmscope
