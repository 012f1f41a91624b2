#include "sources/lists/rows.hpp"

#include <algorithm>

#include "sources/text.hpp"

namespace gemmscope::sources {
namespace {

void skip(std::string_view& text, std::string_view blanks) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
}

/// Removes it from the start of `text`. Two quotes in a row stand for one.
std::optional<std::string> take_quoted(std::string_view& text) {
  std::string cell;
  while (true) {
    const std::size_t end = text.find('"', 1);
    if (end == std::string_view::npos) return std::nullopt;
    cell += text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    if (!text.starts_with('"')) return cell;
    cell += '"';
  }
}

}  // namespace

void Rows::skip_line() {
  rest.remove_prefix(std::min(peek_line().size() + 1, rest.size()));
  ++line;
}

std::optional<Cells> Rows::take(char separator) {
  const std::string stops{'\n', separator, separator == ' ' ? '\t' : separator};
  const std::string_view blanks = separator == '\t' ? " " : " \t";
  Cells cells;
  for (bool more = true; more;) {
    skip(rest, blanks);
    if (rest.starts_with('"')) {
      const auto cell = take_quoted(rest);
      if (separator != ' ') skip(rest, blanks);
      if (!cell || !until(rest, stops).empty()) return std::nullopt;
      line += static_cast<std::size_t>(std::ranges::count(*cell, '\n'));
      cells.emplace_back(trim(*cell));
    } else {
      const std::string_view cell = until(rest, stops);
      rest.remove_prefix(cell.size());
      cells.emplace_back(trim(cell));
    }
    more = !rest.empty() && rest.front() != '\n';
    if (!rest.empty()) rest.remove_prefix(1);
  }
  ++line;
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

}  // namespace gemmscope::sources
