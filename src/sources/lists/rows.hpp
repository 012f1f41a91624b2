#pragma once

// The build must work offline with Debian's fmt, CLI11 and nlohmann-json alone, so no CSV library
// is at hand. This does RFC 4180's quoting and nothing more.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gemmscope::sources {

using Cells = std::vector<std::string>;

/// As a separator: each line is one cell.
inline constexpr char kWholeLine = '\n';

/// A place in text whose every line ends in LF. A copy can read ahead.
struct Rows {
  std::string_view rest;
  std::size_t line = 1;

  [[nodiscard]] std::string_view peek_line() const { return rest.substr(0, rest.find('\n')); }
  void skip_line();

  /// The next row's cells, without the blanks around each or the empty ones at its end. A separator
  /// of ' ' is any run of blanks. Null if a quote is not closed, or has text right after it.
  std::optional<Cells> take(char separator);
  [[nodiscard]] std::optional<Cells> peek(char separator) const {
    return Rows(*this).take(separator);
  }
};

}  // namespace gemmscope::sources
