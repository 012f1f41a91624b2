#pragma once

// Numbers, sentences and columns as the terminal reports print them. Lines and columns make the
// text that they are given inert.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/style.hpp"

namespace gemmscope {

/// Stands for a figure that is unknown.
inline constexpr std::string_view kNoFigure = "-";

/// At least `digits` significant digits, and no exponent. Stops at `most_decimals`.
std::string format_number(double value, int digits, int most_decimals);
/// Four digits in us, ms or s: "4.506 ms".
std::string format_time(double us);
/// "0.98x", "14.2x".
std::string format_ratio(std::optional<double> ratio);
std::string format_percent(std::optional<double> percent);
/// "1.2e-07", or "0".
std::string format_error(std::optional<double> error);
/// "227 KiB", "79.1 GiB".
std::string format_bytes(std::size_t bytes);

/// `lead`, then `text` broken into lines of kReportWidth that all start below its first character.
std::string wrap(std::string_view lead, std::string_view text);

/// A line of a report's header: the name in a column of its own, then the text.
std::string field(std::string_view name, std::string_view text);

/// `lead`, then `text`, shortened to what is left of one line.
std::string one_line(std::string_view lead, std::string_view text);

/// "1 row", "2 rows".
std::string counted(std::size_t count, std::string_view noun);

struct Column {
  std::string heading;
  bool left = false;      ///< Text goes to the left, figures to the right.
  std::size_t width = 0;  ///< The least. A wider heading or cell widens the column.
};

using Cells = std::vector<std::string>;

/// The line of headings, then a line for each row, padded and with no newline. A row may be short.
std::vector<std::string> align(std::vector<Column> columns, const std::vector<Cells>& rows,
                               std::size_t gap);

/// Those lines as text, with the headings dimmed. The gap narrows if they would be too wide.
std::string format_columns(const std::vector<Column>& columns, const std::vector<Cells>& rows,
                           std::size_t gap, Style style);

/// The same within kReportWidth whatever the cells hold, since the longest are shortened.
std::string format_fitted(const std::vector<Column>& columns, std::vector<Cells> rows, Style style);

/// `line` without its trailing blanks.
std::string_view trimmed(std::string_view line);

}  // namespace gemmscope
