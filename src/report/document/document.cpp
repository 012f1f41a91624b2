#include "report/document/document.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/document/figures.hpp"
#include "report/document/quoting.hpp"

namespace gemmscope {

Text::Text(std::string text) {
  if (!text.empty()) pieces.push_back({std::move(text)});
}

bool Text::blank() const {
  return empty() ||
         (pieces.size() == 1 && pieces[0].origin == Origin::own && pieces[0].text == kNoFigure);
}

Text& Text::operator+=(const Text& more) {
  pieces.insert(pieces.end(), more.pieces.begin(), more.pieces.end());
  return *this;
}

Text quote(std::string_view name) {
  Text text;
  if (!name.empty()) text.pieces.push_back({printable(name), Text::Origin::quoted});
  return text;
}

Text literal(std::string_view value) {
  Text text;
  text.pieces.push_back({printable(value), Text::Origin::literal});
  return text;
}

Text join(const Texts& texts, std::string_view separator) {
  Text whole;
  for (const Text& text : texts) {
    if (!whole.empty() && !text.empty()) whole += separator;
    whole += text;
  }
  return whole;
}

std::string to_plain(const Text& text) {
  std::string line;
  for (const auto& [words, origin] : text.pieces) {
    line += origin == Text::Origin::literal ? '\'' + words + '\'' : words;
  }
  return line;
}

Paragraph prose(Text text, Tone tone) { return {std::move(text), tone}; }

Paragraph headed(std::string lead, Text text, Tone tone) {
  return {std::move(text), tone, std::move(lead)};
}

Paragraph labelled(std::string_view name, Text text, Tone tone) {
  return headed(fmt::format("{:8}", name), std::move(text), tone);
}

Paragraph one_line(std::string lead, std::string_view text, Tone tone) {
  const std::size_t room = kReportWidth - lead.size();
  return headed(std::move(lead), shortened(text, room), tone);
}

TableRow& Table::add(Texts cells) { return rows.emplace_back(TableRow{std::move(cells)}); }

void Table::stack(const std::string& heading, const Text& label, Table part) {
  if (rows.empty()) {
    columns = std::move(part.columns);
    columns.insert(columns.begin(), Column{heading, kLeft});
  }
  for (TableRow& row : part.rows) {
    row.cells.insert(row.cells.begin(), label);
    rows.push_back(std::move(row));
  }
}

void Table::drop_column(std::size_t column) {
  const auto place = static_cast<std::ptrdiff_t>(column);
  columns.erase(columns.begin() + place);
  for (TableRow& row : rows) {
    if (column < row.cells.size()) row.cells.erase(row.cells.begin() + place);
  }
}

void Table::drop_blank_columns() {
  for (std::size_t column = columns.size(); column-- > 0;) {
    const auto is_blank = [column](const TableRow& row) {
      return column >= row.cells.size() || row.cells[column].blank();
    };
    if (std::ranges::all_of(rows, is_blank)) drop_column(column);
  }
}

Table Table::rectangular() const {
  Table table{.columns = columns};
  bool remarks = false;
  for (const TableRow& row : rows) {
    Texts said{row.remark.lead + row.remark.text};
    for (const Paragraph& note : row.notes) said.push_back(note.text);
    Texts& cells = table.add(row.cells).cells;
    cells.resize(columns.size());
    remarks = !cells.emplace_back(join(said, "; ")).empty() || remarks;
  }
  table.columns.push_back({remark_heading.empty() ? "note" : remark_heading, kLeft});
  if (!remarks) table.drop_column(columns.size());
  return table;
}

Paragraph key_of(const Table& table) {
  Texts meanings;
  for (const Column& column : table.columns) {
    if (!column.help.empty()) meanings.emplace_back(column.heading + ": " + column.help + '.');
  }
  return prose(join(meanings, " "), Tone::dim);
}

}  // namespace gemmscope
