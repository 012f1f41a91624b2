#include "report/gate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "analysis/rows.hpp"
#include "report/quoting.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

/// In the order of Finding.
constexpr std::array<std::string_view, 13> kFindingNames{
    "wrong",       "missing",   "less accurate", "slower", "inconclusive",
    "still wrong", "too noisy", "no reference",  "faster", "fixed",
    "new",         "reference", "same"};
static_assert(kFindingNames.size() == static_cast<std::size_t>(Finding::same) + 1);

/// GitHub refuses a comment of more than 65,536 characters.
constexpr std::size_t kMarkdownBytes = 60'000;
constexpr std::size_t kMostMismatches = 16;

constexpr std::size_t kGateSummaryLines = 60;
constexpr std::size_t kGateSummaryMismatches = 4;
/// A card's UUID just fits.
constexpr std::size_t kGateSummaryValueBytes = 40;

/// At most `room` bytes, of which there are a few. Names tend to differ at their ends, so it is the
/// middle that goes.
std::string without_middle(const std::string& text, std::size_t room) {
  constexpr std::string_view kGap = "...";
  if (text.size() <= room) return text;
  const auto inside_character = [&text](std::size_t i) {
    return (static_cast<unsigned char>(text[i]) & 0xC0U) == 0x80U;
  };
  std::size_t head = (room - kGap.size()) / 2;
  std::size_t tail = text.size() - (room - kGap.size() - head);
  while (head > 0 && inside_character(head)) --head;
  while (tail < text.size() && inside_character(tail)) ++tail;
  return fmt::format("{}{}{}", text.substr(0, head), kGap, text.substr(tail));
}

/// Every piece of a user's text goes through one of these.
using Quote = std::string (*)(std::string_view);

std::string in_quotes(std::string_view text) { return '\'' + printable(text) + '\''; }
std::string in_code(std::string_view text) { return markdown_code(text, false); }
std::string in_cell(std::string_view text) { return markdown_code(text, true); }

template <Quote quote>
std::string briefly(std::string_view text) {
  return quote(without_middle(printable(text), kGateSummaryValueBytes));
}

std::string name_of(Finding finding) {
  return std::string(kFindingNames.at(static_cast<std::size_t>(finding)));
}

std::string time_text(const Row* row) {
  if (row == nullptr || row->status != Status::ok) return std::string(kNoFigure);
  return row->time_us() < 0.99995 ? format_number(row->time_us() * 1e3, 4, 6) + " ns"
                                  : format_time(row->time_us());
}

std::string change_text(std::optional<double> change) {
  if (!change) return std::string(kNoFigure);
  if (*change >= 10) return ">999%";
  return fmt::format("{:+.1f}%", std::abs(*change) < 0.0005 ? 0 : *change * 100);
}

std::string noise_text(std::optional<double> noise) {
  if (!noise) return std::string(kNoFigure);
  return *noise >= 10 ? ">999%" : fmt::format("{:.1f}%", *noise * 100);
}

Cells cells_of(const RowChange& row, Quote quote) {
  return {quote(row.name()),       time_text(row.base),   time_text(row.next),
          change_text(row.change), noise_text(row.noise), name_of(row.finding)};
}

std::vector<std::string> aligned_rows(const std::vector<Cells>& cells) {
  return align({{"row", true}, {"base"}, {"new"}, {"change"}, {"noise"}, {"finding", true}}, cells,
               2);
}

/// What the figures leave unsaid; may be empty.
std::string note_of(const RowChange& row, Quote quote) {
  if (row.next == nullptr) return "not in the new run";
  if (row.rise) {
    return fmt::format("{} rose from {} to {}", row.rise->counter, format_error(row.rise->before),
                       format_error(row.rise->after));
  }
  if (row.next->status != Status::ok) {
    if (row.finding == Finding::same) return "it has an error, and no time";
    const std::string reason = row.next->reason.empty() ? "no reason" : quote(row.next->reason);
    return row.next->status == Status::wrong ? reason : "skipped: " + reason;
  }
  if (row.finding == Finding::inconclusive) {
    return is_crowded(*row.next) ? "other processes had its cores: run it again without them"
                                 : "noise may explain it, or may not: run both again";
  }
  if (row.finding == Finding::noisy && (is_crowded(*row.base) || is_crowded(*row.next))) {
    return "other processes had its cores";
  }
  if ((row.finding == Finding::slower || row.finding == Finding::faster) &&
      row.base->label != row.next->label) {
    return fmt::format("ran as {}, and before as {}", quote(row.next->label),
                       quote(row.base->label));
  }
  return "";
}

std::string_view outcome_of(const GateResult& result) {
  if (!result.failed()) return "No regression";
  return result.rows.front().finding == Finding::inconclusive ? "Inconclusive" : "Regression";
}

std::string counts_of(const GateResult& result) {
  std::vector<std::string> counts;
  for (std::size_t i = 0; i < kFindingNames.size(); ++i) {
    if (const std::size_t count = result.count(static_cast<Finding>(i)); count > 0) {
      counts.push_back(fmt::format("{} {}", count, kFindingNames.at(i)));
    }
  }
  return fmt::format("{}", fmt::join(counts, ", "));
}

std::string verdict_of(const GateResult& result) {
  return fmt::format("{}: {}", outcome_of(result), counts_of(result));
}

std::string terms_of(const GateResult& result, Quote quote) {
  std::string text = fmt::format("The threshold is {:g}%.", result.options.threshold * 100);
  if (!result.options.relative_to.empty()) {
    text += fmt::format(" Changes are relative to {}.", quote(result.options.relative_to));
  }
  if (result.scatter) {
    text += fmt::format(" The median change is {}, with a scatter of {:.2f}%.",
                        change_text(result.median_change), *result.scatter * 100);
  }
  return text;
}

std::string closing_of(const GateResult& result, const Style& style) {
  const std::string verdict = wrap("", verdict_of(result) + '.');
  return wrap("", terms_of(result, in_quotes)) +
         (result.failed() ? style.bad(verdict) : style.good(verdict));
}

std::vector<std::string> warnings_of(const GateResult& result, Quote quote,
                                     std::size_t most_mismatches) {
  const auto value = [quote](const std::optional<std::string>& text) {
    return text ? quote(*text) : "not set";
  };
  std::vector<std::string> warnings;
  for (const auto& [key, base, next] : result.mismatches) {
    if (warnings.size() == most_mismatches) {
      warnings.push_back(
          fmt::format("{} more settings differ", result.mismatches.size() - most_mismatches));
      break;
    }
    if (key == kSharedKey) {
      const char* one = base ? "the base run" : "the new run";
      warnings.push_back(
          fmt::format("another process was on the GPU in {}", base && next ? "both runs" : one));
      continue;
    }
    const bool card = key == "device" || key == "device_uuid";
    warnings.push_back(fmt::format(
        "{} differs: {} in the base run, {} in the new one{}", quote(key), value(base), value(next),
        card && result.options.relative_to.empty() ? "; consider --relative-to KERNEL" : ""));
  }
  if (result.without_spread > 0) {
    warnings.push_back(fmt::format(
        "noise is assumed, not measured, in {} of {} rows; run with --benchmark_repetitions=9",
        result.without_spread, result.compared));
  }
  if (const std::size_t noisy = result.count(Finding::noisy); 2 * noisy > result.compared) {
    warnings.push_back(fmt::format("{} of {} rows are too noisy to judge, so a slowdown may hide",
                                   noisy, result.compared));
  }
  return warnings;
}

/// Appends as many of the rows as there is room for.
void add_markdown_table(std::string& page, std::span<const RowChange> rows) {
  page += "| Row | Base | New | Change | Noise | Finding | Note |\n|---|--:|--:|--:|--:|---|---|\n";
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string line = fmt::format(
        "| {} | {} |\n", fmt::join(cells_of(rows[i], in_cell), " | "), note_of(rows[i], in_cell));
    if (page.size() + line.size() > kMarkdownBytes) {
      page +=
          fmt::format("\n{} more did not fit; the plain table has them all.\n", rows.size() - i);
      return;
    }
    page += line;
  }
}

/// What a summary has left beside `text`.
std::size_t lines_left_by(std::string_view text) {
  const auto used = static_cast<std::size_t>(std::ranges::count(text, '\n'));
  return kGateSummaryLines - std::min(used, kGateSummaryLines);
}

/// The gravest failures that fit in `most_lines`, of which there are a few.
std::string failures_of(const GateResult& result, std::size_t most_lines, const Style& style) {
  std::vector<RowChange> rows(result.rows.begin(),
                              std::ranges::find_if_not(result.rows, fails, &RowChange::finding));
  std::ranges::stable_sort(rows, {}, [](const RowChange& row) {
    return std::pair(row.finding, -row.change.value_or(0));
  });

  std::vector<Cells> cells;
  std::vector<std::string> notes;
  std::size_t used = 2;  // The headings, and the count of the rest.
  for (const RowChange& row : rows) {
    std::string note = note_of(row, in_quotes);
    used += note.empty() ? 1 : 2;
    if (used > most_lines) break;
    cells.push_back(cells_of(row, printable));
    notes.push_back(std::move(note));
  }
  std::size_t longest_name = 0;
  for (const Cells& row : cells) longest_name = std::max(longest_name, row.front().size());
  if (const std::size_t width = aligned_rows(cells).front().size(); width > kReportWidth) {
    constexpr std::size_t kLeastName = 16;
    const std::size_t room = std::max(longest_name + kReportWidth, width + kLeastName) - width;
    for (Cells& row : cells) row.front() = without_middle(row.front(), room);
  }

  const std::vector<std::string> lines = aligned_rows(cells);
  std::string text = style.dim(trimmed(lines.front())) + '\n';
  for (std::size_t i = 0; i < cells.size(); ++i) {
    text += style.bad(trimmed(lines[i + 1])) + '\n';
    if (notes[i].empty()) continue;
    text += style.dim(without_middle("    " + notes[i], kReportWidth)) + '\n';
  }
  if (cells.size() < rows.size()) {
    text += fmt::format("{} more fail; --verbose prints every row.\n", rows.size() - cells.size());
  }
  return text;
}

}  // namespace

std::string format_gate_summary(const GateResult& result, const Style& style) {
  std::string closing = closing_of(result, style);
  if (!result.failed()) return closing;
  const std::size_t room = lines_left_by(format_gate_warnings(result) + '\n' + closing);
  return failures_of(result, room, style) + '\n' + closing;
}

std::string format_gate_warnings(const GateResult& result) {
  std::string text;
  for (const std::string& warning :
       warnings_of(result, briefly<in_quotes>, kGateSummaryMismatches)) {
    text += wrap("gemmscope: warning: ", warning);
  }
  return text;
}

std::string format_gate_summary_markdown(const GateResult& result) {
  std::string page = fmt::format("### {}\n\n", verdict_of(result));
  // A heading cannot be broken.
  if (page.find('\n') > kReportWidth) {
    page = fmt::format("### {}\n\n{}", outcome_of(result), wrap("", counts_of(result) + '.'));
  }
  page += wrap("", terms_of(result, briefly<in_code>));
  for (const std::string& warning : warnings_of(result, briefly<in_code>, kGateSummaryMismatches)) {
    // Its further lines are indented, so none can start a block of its own.
    page += '\n' + wrap("> **Warning:** ", warning + '.');
  }
  if (!result.failed()) return page;
  // No row can close the fence, since figures follow its name, and no note, since it is indented.
  const std::string fence = "```\n";
  page += '\n' + fence;
  return page + failures_of(result, lines_left_by(page + fence), {}) + fence;
}

std::string format_gate(const GateResult& result, const Style& style) {
  std::vector<RowChange> rows = result.rows;
  std::ranges::stable_sort(rows, std::greater{}, &RowChange::finding);
  std::vector<Cells> cells;
  cells.reserve(rows.size());
  for (const RowChange& row : rows) cells.push_back(cells_of(row, printable));
  const std::vector<std::string> lines = aligned_rows(cells);

  std::string text = style.dim(trimmed(lines.front())) + '\n';
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string line(trimmed(lines[i + 1]));
    text += (fails(rows[i].finding) ? style.bad(line) : line) + '\n';
    if (const std::string note = note_of(rows[i], in_quotes); !note.empty()) {
      text += style.dim(wrap("    ", note));
    }
  }
  return text + '\n' + closing_of(result, style);
}

std::string format_gate_markdown(const GateResult& result) {
  std::string page = fmt::format("### {}\n\n{}\n", verdict_of(result), terms_of(result, in_code));
  for (const std::string& warning : warnings_of(result, in_code, kMostMismatches)) {
    page += fmt::format("\n> **Warning:** {}.\n", warning);
  }
  const auto passed = std::ranges::find_if_not(result.rows, fails, &RowChange::finding);
  if (passed != result.rows.begin()) {
    page += '\n';
    add_markdown_table(page, {result.rows.begin(), passed});
  }
  if (passed != result.rows.end()) {
    page += fmt::format("\n<details><summary>Rows that pass: {}</summary>\n\n",
                        result.rows.end() - passed);
    add_markdown_table(page, {passed, result.rows.end()});
    page += "\n</details>\n";
  }
  return page;
}

std::vector<std::string> gate_warnings(const GateResult& result) {
  return warnings_of(result, in_quotes, kMostMismatches);
}

}  // namespace gemmscope
