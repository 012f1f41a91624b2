#include "report/page/document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "report/fit.hpp"
#include "report/quoting.hpp"
#include "report/text.hpp"

namespace gemmscope::page {
namespace {

std::string markdown_of(const Text& text, bool in_table) {
  return text.quoted && !text.text.empty() ? markdown_code(text.text, in_table) : text.text;
}

std::string markdown_of(const Sentence& sentence) {
  std::string line;
  for (const Text& text : sentence) line += markdown_of(text, false);
  return line;
}

std::string markdown_of(const Table& table) {
  std::string headings = "|";
  std::string rule = "|";
  for (std::size_t i = 0; i < table.headings.size(); ++i) {
    headings += fmt::format(" {} |", table.headings[i]);
    rule += table.holds_figures(i) ? "--:|" : "---|";
  }
  std::string lines = fmt::format("\n{}\n{}\n", headings, rule);
  for (const auto& row : table.rows) {
    lines += '|';
    for (const Text& cell : row) lines += fmt::format(" {} |", markdown_of(cell, true));
    lines += '\n';
  }
  return lines;
}

std::string markdown_of(const Section& section) {
  std::string text = fmt::format("\n## {}\n", section.title);
  for (const Sentence& sentence : section.sentences) text += '\n' + markdown_of(sentence) + '\n';
  if (section.table.rows.empty()) return text;
  // A job's summary should not start with a screen of scrolling.
  constexpr std::size_t kMostUnfolded = 60;
  const std::size_t rows = section.table.rows.size();
  const std::string table =
      markdown_of(section.table) + (section.key.empty() ? "" : '\n' + section.key + '\n');
  if (rows <= kMostUnfolded) return text + table;
  return text +
         fmt::format("\n<details><summary>{} lines</summary>\n{}\n</details>\n", rows, table);
}

std::string columns_of(const Table& table, std::size_t most, Style style) {
  std::vector<Column> columns;
  columns.reserve(table.headings.size());
  for (std::size_t i = 0; i < table.headings.size(); ++i) {
    columns.push_back({table.headings[i], !table.holds_figures(i)});
  }
  std::vector<Cells> rows;
  for (const auto& row : std::span(table.rows).first(std::min(most, table.rows.size()))) {
    Cells& cells = rows.emplace_back();
    for (const Text& cell : row) cells.push_back(cell.text);
  }
  return format_fitted(columns, rows, style) + more_line(most, table.rows.size(), "line");
}

/// With at most `most` rows of each table.
std::string terminal_text(std::span<const Section> sections, std::size_t most, Style style) {
  std::string text;
  for (const Section& section : sections) {
    text += '\n' + style.bold(section.title + '\n');
    for (const Sentence& sentence : section.sentences) text += wrap("", to_plain(sentence));
    if (section.table.rows.empty()) continue;
    text += columns_of(section.table, most, style) + style.dim(wrap("", section.key));
  }
  return text;
}

}  // namespace

Text quote(std::string_view text) { return {.text = printable(text), .quoted = true}; }

Text figure(std::optional<double> value, std::string text) {
  return value ? Text{.text = std::move(text), .figure = value} : Text{};
}

void Table::drop_empty_columns() {
  for (auto column = std::ssize(headings) - 1; column >= 0; --column) {
    const auto is_empty = [column](const auto& row) { return row.begin()[column].text.empty(); };
    if (!std::ranges::all_of(rows, is_empty)) continue;
    headings.erase(headings.begin() + column);
    for (auto& row : rows) row.erase(row.begin() + column);
  }
}

bool Table::holds_figures(std::size_t column) const {
  return std::ranges::any_of(rows, [&](const auto& row) { return row[column].figure.has_value(); });
}

std::string to_plain(const Sentence& sentence) {
  std::string line;
  for (const Text& text : sentence) line += text.text;
  return line;
}

std::string to_terminal(std::span<const Section> sections, Style style,
                        std::optional<std::size_t> lines) {
  if (!lines) return terminal_text(sections, std::numeric_limits<std::size_t>::max(), style);
  ScreenPart part;
  add_forms(part, Priority::high, *lines,
            [&](std::size_t most) { return terminal_text(sections, most, style); });
  return fit_screen({part}, *lines);
}

std::string to_markdown(const Document& document) {
  std::string text = "# gemmscope report\n";
  for (const Sentence& warning : document.warnings) {
    text += fmt::format("\n> **Warning:** {}.\n", markdown_of(warning));
  }
  for (const Section& section : document.findings) text += markdown_of(section);
  for (const Section& section : document.details) text += markdown_of(section);
  return text;
}

}  // namespace gemmscope::page
