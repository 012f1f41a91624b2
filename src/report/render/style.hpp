#pragma once

#include <string>
#include <string_view>

namespace gemmscope {

/// Marks text up for a terminal, or leaves it plain.
struct Style {
  bool colour = false;

  [[nodiscard]] std::string bold(std::string_view text) const;
  [[nodiscard]] std::string dim(std::string_view text) const;
  [[nodiscard]] std::string good(std::string_view text) const;
  [[nodiscard]] std::string bad(std::string_view text) const;

  /// Lines in which nothing acts on a terminal but this style's own marks.
  [[nodiscard]] std::string inert_lines(std::string_view text) const;
};

/// In colour if stdout is a terminal that has it and NO_COLOR is not set.
Style stdout_style();

}  // namespace gemmscope
