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
#include "report/document/figures.hpp"
#include "report/document/quoting.hpp"
#include "report/render/fit.hpp"
#include "report/render/markdown.hpp"
#include "report/render/terminal.hpp"
#include "report/render/wrap.hpp"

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
constexpr std::size_t kGateSummaryLines = 60;

/// How much is said of the settings that differ.
struct Wordiness {
  std::size_t mismatches;
  std::size_t value_bytes;

  [[nodiscard]] Text value(std::string_view text) const {
    return literal(shortened(printable(text), value_bytes));
  }
};

constexpr Wordiness kInFull{16, std::string::npos};
constexpr Wordiness kInBrief{4, 40};  // A card's UUID just fits.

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

/// What the figures leave unsaid; may be empty.
Text note_of(const RowChange& row) {
  if (row.next == nullptr) return "not in the new run";
  if (row.rise) {
    return fmt::format("{} rose from {} to {}", row.rise->counter, format_error(row.rise->before),
                       format_error(row.rise->after));
  }
  if (row.next->status != Status::ok) {
    if (row.finding == Finding::same) return "it has an error, and no time";
    const Text reason = row.next->reason.empty() ? "no reason" : literal(row.next->reason);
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
    return "ran as " + literal(row.next->label) + ", and before as " + literal(row.base->label);
  }
  return {};
}

Table changes_table(std::span<const RowChange> rows) {
  Table table{{{"row", kLeft}, {"base"}, {"new"}, {"change"}, {"noise"}, {"finding", kLeft}}};
  for (const RowChange& row : rows) {
    TableRow& line = table.add({quote(row.name()), time_text(row.base), time_text(row.next),
                                change_text(row.change), noise_text(row.noise),
                                kFindingNames.at(static_cast<std::size_t>(row.finding))});
    if (fails(row.finding)) line.tone = Tone::bad;
    line.notes = {headed("    ", note_of(row), Tone::dim)};
  }
  return table;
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

Text terms_of(const GateResult& result, Wordiness words) {
  Text text = fmt::format("The threshold is {:g}%.", result.options.threshold * 100);
  if (!result.options.relative_to.empty()) {
    text += " Changes are relative to " + words.value(result.options.relative_to) + ".";
  }
  if (result.scatter) {
    text += fmt::format(" The median change is {}, with a scatter of {:.2f}%.",
                        change_text(result.median_change), *result.scatter * 100);
  }
  return text;
}

Section closing_of(const GateResult& result) {
  return {.blocks = {prose(terms_of(result, kInFull)),
                     prose(verdict_of(result) + '.', result.failed() ? Tone::bad : Tone::good)}};
}

Texts warnings_of(const GateResult& result, Wordiness words) {
  const auto value = [words](const std::optional<std::string>& text) {
    return text ? words.value(*text) : "not set";
  };
  Texts warnings;
  for (const auto& [key, base, next] : result.mismatches) {
    if (warnings.size() == words.mismatches) {
      warnings.emplace_back(
          fmt::format("{} more settings differ", result.mismatches.size() - words.mismatches));
      break;
    }
    if (key == kSharedKey) {
      const char* one = base ? "the base run" : "the new run";
      warnings.emplace_back(
          fmt::format("another process was on the GPU in {}", base && next ? "both runs" : one));
      continue;
    }
    const bool card = key == "device" || key == "device_uuid";
    warnings.emplace_back(
        words.value(key) + " differs: " + value(base) + " in the base run, " + value(next) +
        " in the new one" +
        (card && result.options.relative_to.empty() ? "; consider --relative-to KERNEL" : ""));
  }
  if (result.without_spread > 0) {
    warnings.emplace_back(fmt::format(
        "noise is assumed, not measured, in {} of {} rows; run with --benchmark_repetitions=9",
        result.without_spread, result.compared));
  }
  if (const std::size_t noisy = result.count(Finding::noisy); 2 * noisy > result.compared) {
    warnings.emplace_back(fmt::format(
        "{} of {} rows are too noisy to judge, so a slowdown may hide", noisy, result.compared));
  }
  return warnings;
}

/// As many of the rows as there is room for after `used` bytes.
std::string markdown_table(std::span<const RowChange> rows, std::size_t used) {
  const std::vector<std::string> lines = markdown_lines(changes_table(rows));
  std::string text = lines.front();
  for (std::size_t i = 1; i < lines.size(); ++i) {
    if (used + text.size() + lines[i].size() > kMarkdownBytes) {
      return text + fmt::format("\n{} more did not fit; the plain table has them all.\n",
                                lines.size() - i);
    }
    text += lines[i];
  }
  return text;
}

/// The gravest failures that fit a summary beside `used` lines.
Section failures_of(const GateResult& result, std::size_t used) {
  std::vector<RowChange> rows(result.rows.begin(),
                              std::ranges::find_if_not(result.rows, fails, &RowChange::finding));
  std::ranges::stable_sort(rows, {}, [](const RowChange& row) {
    return std::pair(row.finding, -row.change.value_or(0));
  });

  Table table = changes_table(rows);
  table.overflow = Table::Overflow::shorten;
  used += 2;  // The headings, and the count of the rest.
  std::size_t shown = 0;
  for (TableRow& row : table.rows) {
    Paragraph& note = row.notes.front();
    note = one_line(note.lead, to_plain(note.text), note.tone);
    used += note.text.empty() ? 1 : 2;
    if (used > kGateSummaryLines) break;
    ++shown;
  }
  table.rows.resize(shown);
  Section section{.blocks = {table}, .continues = true};
  if (shown < rows.size())
    section.add(
        prose(fmt::format("{} more fail; --verbose prints every row.", rows.size() - shown)));
  return section;
}

}  // namespace

std::string format_gate_summary(const GateResult& result, const Style& style) {
  Section closing = closing_of(result);
  closing.continues = !result.failed();
  const std::size_t used = count_lines(format_gate_warnings(result)) + height_of({closing});
  return to_terminal({failures_of(result, used), closing}, style);
}

std::string format_gate_warnings(const GateResult& result) {
  std::string text;
  for (const Text& warning : warnings_of(result, kInBrief))
    text += wrap("gemmscope: warning: ", to_plain(warning));
  return text;
}

std::string format_gate_summary_markdown(const GateResult& result) {
  std::string page = fmt::format("### {}\n\n", verdict_of(result));
  // A heading cannot be broken.
  if (page.find('\n') > kReportWidth) {
    page = fmt::format("### {}\n\n{}", outcome_of(result), wrap("", counts_of(result) + '.'));
  }
  page += wrap("", to_markdown(terms_of(result, kInBrief)));
  for (const Text& warning : warnings_of(result, kInBrief)) {
    // Its further lines are indented, so none can start a block of its own.
    page += '\n' + wrap(kMarkdownWarning, to_markdown(warning) + '.');
  }
  if (!result.failed()) return page;
  // No row can close the fence, since figures follow its name, and no note, since it is indented.
  const std::string fence = "```\n";
  page += '\n' + fence;
  return page + to_terminal({failures_of(result, count_lines(page + fence))}, {}) + fence;
}

std::string format_gate(const GateResult& result, const Style& style) {
  std::vector<RowChange> rows = result.rows;
  std::ranges::stable_sort(rows, std::greater{}, &RowChange::finding);
  return to_terminal({{.blocks = {changes_table(rows)}, .continues = true}, closing_of(result)},
                     style);
}

std::string format_gate_markdown(const GateResult& result) {
  std::string page =
      fmt::format("### {}\n\n{}\n", verdict_of(result), to_markdown(terms_of(result, kInFull)));
  for (const Text& warning : warnings_of(result, kInFull)) {
    page += fmt::format("\n{}{}.\n", kMarkdownWarning, to_markdown(warning));
  }
  const auto passed = std::ranges::find_if_not(result.rows, fails, &RowChange::finding);
  if (passed != result.rows.begin())
    page += '\n' + markdown_table({result.rows.begin(), passed}, page.size());
  if (passed == result.rows.end()) return page;
  return page + folded(fmt::format("Rows that pass: {}", result.rows.end() - passed),
                       markdown_table({passed, result.rows.end()}, page.size()));
}

std::vector<std::string> gate_warnings(const GateResult& result) {
  std::vector<std::string> lines;
  std::ranges::transform(warnings_of(result, kInFull), std::back_inserter(lines), to_plain);
  return lines;
}

}  // namespace gemmscope
