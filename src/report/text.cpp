#include "report/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/quoting.hpp"
#include "report/style.hpp"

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

std::string format_number(double value, int digits, int most_decimals) {
  int decimals = most_decimals;
  // The half counts the carry: 9.996 to three digits is 10.0.
  while (decimals > 0 && (std::abs(value) * std::pow(10, decimals)) + 0.5 >= std::pow(10, digits)) {
    --decimals;
  }
  return fmt::format("{:.{}f}", value, decimals);
}

std::string format_time(double us) {
  if (us < 999.95) return format_number(us, 4, 3) + " us";
  if (us < 999.95e3) return format_number(us / 1e3, 4, 3) + " ms";
  return format_number(us / 1e6, 4, 3) + " s";
}

std::string format_ratio(std::optional<double> ratio) {
  if (!ratio) return std::string(kNoFigure);
  return format_number(*ratio, 3, *ratio < 0.0995 ? 3 : 2) + 'x';
}

std::string format_percent(std::optional<double> percent) {
  return percent ? format_number(*percent, 3, 1) + '%' : std::string(kNoFigure);
}

std::string format_error(std::optional<double> error) {
  if (!error) return std::string(kNoFigure);
  return *error == 0 ? "0" : fmt::format("{:.1e}", *error);
}

std::string format_bytes(std::size_t bytes) {
  auto size = static_cast<double>(bytes) / 1024;
  std::string_view unit = "KiB";
  for (const std::string_view larger : {"MiB", "GiB"}) {
    if (size < 1024) break;
    size /= 1024;
    unit = larger;
  }
  return fmt::format("{} {}", format_number(size, 3, size == std::floor(size) ? 0 : 1), unit);
}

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
  return wrap(fmt::format("{:8}", name), text);
}

std::string one_line(std::string_view lead, std::string_view text) {
  return std::string(lead) + shortened(text, kReportWidth - lead.size()) + '\n';
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> align(std::vector<Column> columns, const std::vector<Cells>& rows,
                               std::size_t gap) {
  std::vector<Cells> all(1);
  for (const Column& column : columns) all.front().push_back(column.heading);
  all.insert(all.end(), rows.begin(), rows.end());
  for (Cells& cells : all) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      cells[i] = inert(cells[i]);
      columns.at(i).width = std::max(columns.at(i).width, cells[i].size());
    }
  }
  std::vector<std::string> lines;
  for (const Cells& cells : all) {
    std::string& line = lines.emplace_back();
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(columns[i].width - cells[i].size(), ' ');
      line.append(i == 0 ? 0 : gap, ' ');
      line += columns[i].left ? cells[i] + padding : padding + cells[i];
    }
  }
  return lines;
}

std::string format_columns(const std::vector<Column>& columns, const std::vector<Cells>& rows,
                           std::size_t gap, Style style) {
  std::vector<std::string> lines = align(columns, rows, gap);
  const auto too_wide = [](const std::string& line) { return trimmed(line).size() > kReportWidth; };
  if (std::ranges::any_of(lines, too_wide)) lines = align(columns, rows, 1);
  std::string text;
  for (const std::string& line : lines) {
    const std::string whole = std::string(trimmed(line)) + '\n';
    text += text.empty() ? style.dim(whole) : whole;
  }
  return text;
}

std::string format_fitted(const std::vector<Column>& columns, std::vector<Cells> rows,
                          Style style) {
  const auto too_wide = [](const std::string& line) { return trimmed(line).size() > kReportWidth; };
  for (std::size_t most = kReportWidth;
       most > 0 && std::ranges::any_of(align(columns, rows, 1), too_wide); --most) {
    for (Cells& cells : rows) {
      for (std::string& cell : cells) cell = shortened(cell, most);
    }
  }
  return format_columns(columns, rows, 2, style);
}

std::string_view trimmed(std::string_view line) {
  return line.substr(0, line.find_last_not_of(' ') + 1);
}

}  // namespace gemmscope
