#include "report/style.hpp"

#include <fmt/format.h>

#include "core/os.hpp"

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

Style stdout_style() {
  return {.colour = os::is_terminal(stdout) && os::get_env("NO_COLOR").value_or("").empty() &&
                    os::get_env("TERM") != "dumb"};
}

}  // namespace gemmscope
