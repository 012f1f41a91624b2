#include "report/quoting.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gemmscope {

std::string printable(std::string_view text) {
  constexpr std::size_t kMostBytes = 300;
  const auto byte = [text](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  std::string line;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool continues_character = (byte(i) & 0xC0U) == 0x80U;
    if (line.size() >= kMostBytes && !continues_character) return line + "...";
    if (byte(i) == 0xC2U && (byte(i + 1) & 0xE0U) == 0x80U) {
      // U+0080 to U+009F, which some terminals obey as they do an escape.
      line += fmt::format("\\x{:02x}", byte(++i));
    } else if (byte(i) < ' ' || byte(i) == 0x7FU) {
      line += fmt::format("\\x{:02x}", byte(i));
    } else {
      line += text[i];
    }
  }
  return line;
}

std::string markdown_code(std::string_view text, bool in_table) {
  std::string body;
  std::size_t run = 0;
  std::size_t longest_run = 0;
  for (const char c : printable(text)) {
    run = c == '`' ? run + 1 : 0;
    longest_run = std::max(longest_run, run);
    if (c == '|' && in_table) {
      // Renderers disagree on whether the user's backslash would cancel ours.
      if (body.ends_with('\\')) body += "x5c";
      body += '\\';
    }
    body += c;
  }
  const std::string fence(longest_run + 1, '`');
  const char* gap = longest_run > 0 || body.empty() ? " " : "";
  return fence + gap + body + gap + fence;
}

}  // namespace gemmscope
