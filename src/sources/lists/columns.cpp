#include "sources/lists/columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "sources/limits.hpp"
#include "sources/lists/cells.hpp"
#include "sources/text.hpp"

namespace gemmscope::sources {
namespace {

constexpr std::array kSeparators{'\t', ';', '|', ',', kWholeLine, ' '};

std::optional<std::size_t>& place_of(Columns& columns, Role role) {
  return columns.places.at(static_cast<std::size_t>(role));
}

using Words = std::vector<std::string>;

void place_role(const Words& words, Role role, Columns& columns) {
  std::vector<std::pair<std::size_t, std::size_t>> ranked;  // Each with its place.
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (role == Role::shape && !order_in(columns.headings[i]).empty()) {
      ranked.emplace_back(0, i);
    } else if (const auto rank = rank_of(words[i], role)) {
      ranked.emplace_back(*rank, i);
    }
  }
  if (ranked.empty()) return;
  std::ranges::sort(ranked);
  place_of(columns, role) = ranked[0].second;
  if (ranked.size() > 1 && ranked[1].first == ranked[0].first && role != Role::name) {
    columns.fault = fmt::format("two columns are named {} or the like: remove it or {}",
                                columns.heading(role), excerpt(columns.headings[ranked[1].second]));
  }
}

/// How many of M, N and K the columns give.
int sides_of(const Columns& columns) {
  if (columns.has(Role::shape)) return 3;
  return static_cast<int>(std::ranges::count_if(std::array{Role::m, Role::n, Role::k},
                                                [&](Role role) { return columns.has(role); }));
}

/// Keeps the shape's column only where the sides have none of their own.
void place_sides(Columns& columns) {
  const auto shape = std::exchange(place_of(columns, Role::shape), std::nullopt);
  const std::string order = shape ? order_in(columns.headings[*shape]) : "";
  if (shape && (sides_of(columns) == 0 || (sides_of(columns) < 3 && !order.empty()))) {
    place_of(columns, Role::shape) = shape;
    columns.order_is_assumed = order.empty();
    if (!order.empty()) columns.order = order;
  } else if (sides_of(columns) < 3) {
    const char* missing = columns.has(Role::n) ? "K" : "N";
    columns.fault =
        fmt::format("the header has no column {}", columns.has(Role::m) ? missing : "M");
  }
}

/// Says how columns were taken that could be taken otherwise.
void note_readings(Columns& columns) {
  const auto note = [&columns](Role role, std::string_view reading) {
    columns.notes.push_back(fmt::format("{} {}", columns.heading(role), reading));
  };
  if (columns.order_is_assumed) {
    columns.notes.push_back("MxNxK was assumed for the column " + columns.heading(Role::shape));
  }
  if (columns.has(Role::trans_a)) {
    note(Role::trans_a, "is BLAS's, so the sizes are column-major: its m and n are our N and M");
  }
  if (columns.has(Role::w_type) && !columns.has(Role::x_type) && !columns.has(Role::precision)) {
    note(Role::w_type, "was taken for X too, as no column gives its type");
  }
  if (columns.lists_kernels) {
    columns.notes.emplace_back("it has a row for each kernel, so each GEMM is one call");
  }
}

void note_unread(const Words& words, const Cells& first_row, Columns& columns) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (std::ranges::count(columns.places, std::optional(i)) > 0) continue;
    columns.unread.push_back({i, topic_of(words[i])});
    if (!columns.headings[i].empty()) {
      names.push_back(excerpt(columns.headings[i]));
    } else if (i < first_row.size() && !first_row[i].empty()) {
      names.push_back(fmt::format("column {}", i + 1));
    }
  }
  if (!names.empty()) columns.notes.push_back(fmt::format("ignored {}", fmt::join(names, ", ")));
}

/// `below` are the rows under the headings, if those are the file's own.
Columns columns_of(const Cells& headings, char separator, const Rows& below = {}) {
  Columns columns{.separator = separator, .headings = headings};
  const Words words = words_of(headings, below, separator);
  for (std::size_t role = 0; role < kRoles; ++role) {
    place_role(words, static_cast<Role>(role), columns);
  }
  place_sides(columns);
  if (!columns.fault.empty()) return columns;
  // One transpose alone is not BLAS's, and beside a layout the two may disagree.
  if (!columns.has(Role::trans_a) || !columns.has(Role::trans_b) || columns.has(Role::layout)) {
    place_of(columns, Role::trans_a).reset();
    place_of(columns, Role::trans_b).reset();
  }
  // The CUTLASS profiler's.
  columns.lists_kernels = (columns.has(Role::x_type) || columns.has(Role::w_type)) &&
                          !columns.has(Role::calls) && std::ranges::count(words, "problem") > 0;
  note_readings(columns);
  note_unread(words, below.peek(separator).value_or(Cells{}), columns);
  return columns;
}

bool is_number(std::string_view cell) {
  return std::ranges::any_of(until(cell, "eE"), is_digit) &&
         cell.find_first_not_of("0123456789+-.,' eE") == std::string_view::npos;
}

bool is_shape(std::string_view cell) {
  const std::vector<std::string> sides = sides_in(cell);
  return sides.size() >= 3 && std::all_of(sides.begin(), sides.begin() + 3, is_number);
}

/// The next row's cells, unless the line shows that `separator` is not its own.
std::optional<Cells> cells_by(const Rows& rows, char separator) {
  const std::string_view line = trim(rows.peek_line());
  if (line.size() > 64 * kMostColumns) return std::nullopt;
  if (separator == kWholeLine) {
    // "M x N x K" is one cell, as is "Shape MxKxN", and "M N K" three.
    const bool spaced =
        order_in(line.substr(line.rfind(' ') + 1)).empty() &&
        has(replaced(replaced(replaced(line, " x ", ""), " X ", ""), " × ", ""), " ");
    if (spaced || line.find_first_of("\t;|,") != std::string_view::npos) return std::nullopt;
  } else if (separator != ' ' && rows.peek_line().find(separator) == std::string_view::npos) {
    return std::nullopt;
  }
  auto cells = rows.peek(separator);
  if (cells && cells->size() > kMostColumns) cells.reset();
  return cells;
}

}  // namespace

std::string_view Columns::cell(const Cells& row, Role role) const {
  const std::size_t place = places.at(static_cast<std::size_t>(role)).value_or(row.size());
  return place < row.size() ? std::string_view(row[place]) : "";
}

std::string Columns::heading(Role role) const { return excerpt(cell(headings, role)); }

std::optional<Columns> header_at(const Rows& rows) {
  std::optional<Columns> best;
  for (const char separator : kSeparators) {
    auto headings = cells_by(rows, separator);
    if (!headings) continue;
    Rows below = rows;
    below.take(separator);
    // A # heads the rows' numbers, or else starts a comment, as NumPy writes its header.
    if (separator == ' ' && !headings->empty() && headings->front() == "#" &&
        below.peek(separator).value_or(Cells{}).size() + 1 == headings->size()) {
      headings->erase(headings->begin());
    }
    Columns columns = columns_of(*headings, separator, below);
    // A title such as "GEMM shapes" is no header, though one of its words could be a heading.
    const bool prose = separator == ' ' && columns.order_is_assumed;
    if (!prose && sides_of(columns) > (best ? sides_of(*best) : 0)) best = std::move(columns);
  }
  return best;
}

std::optional<Columns> columns_assumed_at(const Rows& rows) {
  for (const char separator : kSeparators) {
    const auto cells = cells_by(rows, separator);
    if (!cells) continue;
    const bool joined = std::ranges::any_of(*cells, is_shape);
    if (!joined && std::ranges::count_if(*cells, is_number) < 3) continue;
    Cells headings = joined ? Cells{"MxNxK"} : Cells{"M", "N", "K"};
    if (!is_number(cells->front()) && !is_shape(cells->front())) {
      headings.insert(headings.begin(), "name");
    }
    Columns columns = columns_of(headings, separator);
    if (cells->size() > headings.size()) {
      columns.fault = fmt::format(
          "it has {} columns and no header: add a line that names them, M, N and K among them",
          cells->size());
    }
    return columns;
  }
  return std::nullopt;
}

}  // namespace gemmscope::sources
