#include "report/render/style.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "os/os.hpp"
#include "report/document/quoting.hpp"

namespace gemmscope {
namespace {

std::string marked(bool colour, int code, std::string_view text) {
  if (!colour) return std::string(text);
  // The reset goes before a closing newline, so that progress on stderr starts plain.
  const std::size_t end = text.size() - (text.ends_with('\n') ? 1 : 0);
  return fmt::format("\x1b[{}m{}\x1b[0m{}", code, text.substr(0, end), text.substr(end));
}

}  // namespace

std::string Style::bold(std::string_view text) const { return marked(colour, 1, text); }
std::string Style::dim(std::string_view text) const { return marked(colour, 2, text); }
std::string Style::good(std::string_view text) const { return marked(colour, 32, text); }
std::string Style::bad(std::string_view text) const { return marked(colour, 31, text); }

std::string Style::inert_lines(std::string_view text) const {
  constexpr std::array<std::string_view, 5> kMarks{"\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[31m",
                                                   "\x1b[32m"};
  std::string lines;
  while (!text.empty()) {
    const auto* mark =
        std::ranges::find_if(kMarks, [&](auto one) { return text.starts_with(one); });
    const bool own = colour && mark != kMarks.end();
    const std::string_view piece = text.substr(0, own ? mark->size() : text.find('\x1b', 1));
    lines += own ? std::string(piece) : inert(piece, "\n\t");
    text.remove_prefix(piece.size());
  }
  return lines;
}

Style stdout_style() {
  return {.colour = os::is_terminal(stdout) && os::get_env("NO_COLOR").value_or("").empty() &&
                    os::get_env("TERM") != "dumb"};
}

}  // namespace gemmscope
