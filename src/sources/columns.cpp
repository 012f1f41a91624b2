#include "sources/columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "sources/cells.hpp"
#include "sources/limits.hpp"
#include "sources/text.hpp"

namespace gemmscope::sources {
namespace {

constexpr std::array kSeparators{'\t', ';', '|', ',', kWholeLine, ' '};

/// The headings of each role, as plain words. Where two columns have one role, the earlier word
/// wins.
constexpr auto kHeadings = std::to_array<std::string_view>(
    {" m gemmm dimm mdim sizem msize ", " n gemmn dimn ndim sizen nsize ",
     " k gemmk dimk kdim sizek ksize ", " shape shapes gemmshape size problemsize dims ",
     " name layername layer opname op operator label ",
     " batch batchcount batches numbatches b batchsize ", " precision dtype datatype prec type ",
     " calls count callcount numcalls ncalls repeats occurrences ", " layout "});

std::optional<std::size_t>& place_of(Columns& columns, Role role) {
  return columns.places.at(static_cast<std::size_t>(role));
}

/// What a heading has in brackets, as a plain word.
std::string remark_of(std::string_view heading) {
  return plain_word(until(heading.substr(until(heading, "([").size()), ")]"));
}

/// "m" for "M (tokens)" and for "Tokens (M)".
std::string word_of(std::string_view heading) {
  const std::string word = plain_word(until(heading, "(["));
  std::string remark = remark_of(heading);
  const auto is_side = [](std::string_view name) { return name.size() == 1 && has("mnk", name); };
  // In "Params (M)" or "Size (K)" the letter is a unit.
  const bool names_side =
      has(" batch tokens rows out outputs outfeatures in inputs infeatures ", ' ' + word + ' ');
  if (names_side && is_side(remark)) return remark;
  return word.empty() ? plain_word(heading) : word;
}

/// "mkn" for a heading such as "MxKxN" or "shape (M, K, N)"; empty for any other.
std::string order_in(std::string_view heading) {
  const std::string last_word = plain_word(heading.substr(heading.find_last_of(" _") + 1));
  for (const std::string& word : {word_of(heading), remark_of(heading), last_word}) {
    const std::string letters = replaced(word, "x", "");
    for (const std::string_view all : {"mnk", "bmnk"}) {
      if (std::ranges::is_permutation(letters, all)) return letters;
    }
  }
  return "";
}

void place_role(const Cells& headings, std::size_t role, Columns& columns) {
  std::size_t best = std::string_view::npos;
  bool twice = false;
  for (std::size_t i = 0; i < headings.size(); ++i) {
    const bool spells_order =
        static_cast<Role>(role) == Role::shape && !order_in(headings[i]).empty();
    const std::size_t rank =
        spells_order ? 0 : kHeadings.at(role).find(' ' + word_of(headings[i]) + ' ');
    if (rank == std::string_view::npos || rank > best) continue;
    twice = rank == best;
    if (!twice) columns.places.at(role) = i;
    best = rank;
  }
  if (twice && static_cast<Role>(role) != Role::name) {
    columns.fault =
        fmt::format("two columns are named {}", excerpt(headings[*columns.places.at(role)]));
  }
}

/// Other columns are ignored in silence, but a user may expect these to count.
void note_unread(const Cells& headings, Columns& columns) {
  constexpr auto kStems =
      std::to_array<std::string_view>({"type", "prec", "batch", "count", "call", "trans", "layout",
                                       "repeat", "freq", "qty", "cnt"});
  std::vector<std::string> unread;
  for (std::size_t i = 0; i < headings.size() && unread.size() < 8; ++i) {
    const std::string word = plain_word(headings[i]);
    if (std::ranges::count(columns.places, std::optional(i)) == 0 &&
        (word == "at" || word == "bt" ||
         std::ranges::any_of(kStems, [&](std::string_view stem) { return has(word, stem); }))) {
      unread.push_back(excerpt(headings[i]));
    }
  }
  if (unread.empty()) return;
  columns.notes.push_back(
      fmt::format("ignored {}: the optional columns are name, batch, precision, calls and layout",
                  fmt::join(unread, ", ")));
}

/// How many of M, N and K the columns give.
int sides_of(const Columns& columns) {
  if (columns.has(Role::shape)) return 3;
  return static_cast<int>(std::ranges::count_if(std::array{Role::m, Role::n, Role::k},
                                                [&](Role role) { return columns.has(role); }));
}

/// Two headings of the batch count often mean something else.
void weigh_batch(const Cells& headings, Columns& columns) {
  if (!columns.has(Role::batch)) return;
  const std::string_view heading = columns.cell(headings, Role::batch);
  const auto is_a = [](std::string_view other) { return word_of(other) == "a"; };
  if (word_of(heading) == "b" && std::ranges::any_of(headings, is_a)) {
    place_of(columns, Role::batch).reset();
  } else if (word_of(heading) == "batchsize") {
    columns.notes.push_back(fmt::format(
        "{} was read as the number of such products in a call: rename it if M includes it",
        excerpt(heading)));
  }
}

/// Whether the next few rows have text in that column, and none of it is a precision.
bool names_no_precision(Rows rows, const Columns& columns) {
  constexpr int kRowsToTry = 100;
  bool has_text = false;
  for (int i = 0; i < kRowsToTry && !rows.rest.empty(); ++i) {
    const auto row = rows.take(columns.separator);
    if (!row) break;
    const std::string_view cell = columns.cell(*row, Role::precision);
    if (find_precision(cell) != nullptr) return false;
    has_text = has_text || !cell.empty();
  }
  return has_text;
}

/// `below` are the rows under the headings, if those are the file's own.
Columns columns_of(const Cells& headings, char separator, const Rows* below = nullptr) {
  Columns columns{.separator = separator, .count = headings.size()};
  for (std::size_t role = 0; role < kHeadings.size(); ++role) place_role(headings, role, columns);
  weigh_batch(headings, columns);
  // It may be the type of layer.
  if (below != nullptr && word_of(columns.cell(headings, Role::precision)) == "type" &&
      names_no_precision(*below, columns)) {
    place_of(columns, Role::precision).reset();
  }
  const auto shape = std::exchange(place_of(columns, Role::shape), std::nullopt);
  const std::string order = shape ? order_in(headings[*shape]) : "";
  if (shape && (sides_of(columns) == 0 || (sides_of(columns) < 3 && !order.empty()))) {
    place_of(columns, Role::shape) = shape;
    if (order.empty()) {
      columns.notes.push_back(
          fmt::format("MxNxK was assumed for the column {}", excerpt(headings[*shape])));
    } else {
      columns.order = order;
    }
  } else if (sides_of(columns) < 3) {
    const char* missing = columns.has(Role::n) ? "K" : "N";
    columns.fault =
        fmt::format("the header has no column {}", columns.has(Role::m) ? missing : "M");
  }
  note_unread(headings, columns);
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
    Columns columns = columns_of(*headings, separator, &below);
    // A title such as "GEMM shapes" is no header, though one of its words could be a heading.
    const bool prose = separator == ' ' && columns.has(Role::shape) && !columns.notes.empty();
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
