#include "report/render/wrap.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/document/document.hpp"
#include "report/document/quoting.hpp"

namespace gemmscope {
namespace {

/// How much of `text` goes on a line with room for `room` bytes.
std::size_t line_length(std::string_view text, std::size_t room) {
  if (text.size() <= room) return text.size();
  if (const std::size_t blank = text.rfind(' ', room); blank != std::string_view::npos && blank > 0)
    return blank;
  // One long word, such as a path: it must not be cut inside a UTF-8 character.
  while (room > 1 && (static_cast<unsigned char>(text[room]) & 0xC0U) == 0x80U) --room;
  return room;
}

}  // namespace

std::string wrap(std::string_view lead, std::string_view text) {
  constexpr std::size_t kLeastRoom = 16;
  std::string flat = inert(text, "\n");
  std::ranges::replace(flat, '\n', ' ');
  std::string_view rest = trimmed(flat);

  std::string line = inert(lead);
  const std::size_t indent = std::min(line.size(), kReportWidth - kLeastRoom);
  std::string lines;
  if (rest.empty() || (line.size() > indent && line.size() + rest.size() > kReportWidth)) {
    lines = std::string(trimmed(line)) + '\n';
    line.assign(indent, ' ');
  }
  while (!rest.empty()) {
    const std::size_t length = line_length(rest, kReportWidth - line.size());
    lines += fmt::format("{}{}\n", line, trimmed(rest.substr(0, length)));
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', length), rest.size()));
    line.assign(indent, ' ');
  }
  return lines;
}

std::string field(std::string_view name, std::string_view text) {
  return wrap(labelled(name, {}).lead, text);
}

std::string_view trimmed(std::string_view line) {
  return line.substr(0, line.find_last_not_of(' ') + 1);
}

std::size_t count_lines(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

}  // namespace gemmscope
