#include "report/gate.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "report/quoting.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

/// In the order of Finding.
constexpr std::array<std::string_view, 12> kFindingNames{
    "wrong",        "missing", "less accurate", "slower", "still wrong", "too noisy",
    "no reference", "faster",  "fixed",         "new",    "reference",   "same"};
static_assert(kFindingNames.size() == static_cast<std::size_t>(Finding::same) + 1);

/// GitHub refuses a comment of more than 65,536 characters.
constexpr std::size_t kMarkdownBytes = 60'000;
constexpr std::size_t kMostMismatches = 16;

/// Every piece of a user's text goes through one of these.
using Quote = std::string (*)(std::string_view);

std::string in_quotes(std::string_view text) { return '\'' + printable(text) + '\''; }
std::string in_code(std::string_view text) { return markdown_code(text, false); }
std::string in_cell(std::string_view text) { return markdown_code(text, true); }

std::string name_of(Finding finding) {
  return std::string(kFindingNames.at(static_cast<std::size_t>(finding)));
}

std::string time_text(const RecordedRow* row) {
  return row != nullptr && row->status == Status::ok ? format_time(row->time_us)
                                                     : std::string(kNoFigure);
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

/// What the figures leave unsaid; may be empty.
std::string note_of(const RowChange& row, Quote quote) {
  if (row.next == nullptr) return "not in the new run";
  if (row.next->status != Status::ok) {
    const std::string reason = row.next->reason.empty() ? "no reason" : quote(row.next->reason);
    return row.next->status == Status::skipped ? "skipped: " + reason : reason;
  }
  if (row.finding == Finding::less_accurate) {
    return fmt::format("kernel error rose from {} to {}", format_error(row.base->kernel_error),
                       format_error(row.next->kernel_error));
  }
  if (row.finding == Finding::noisy && (row.base->crowded || row.next->crowded)) {
    return "other processes had its cores";
  }
  if ((row.finding == Finding::slower || row.finding == Finding::faster) &&
      row.base->label != row.next->label) {
    return fmt::format("ran as {}, and before as {}", quote(row.next->label),
                       quote(row.base->label));
  }
  return "";
}

std::string verdict_of(const GateResult& result) {
  std::vector<std::string> counts;
  for (std::size_t i = 0; i < kFindingNames.size(); ++i) {
    if (const std::size_t count = result.count(static_cast<Finding>(i)); count > 0) {
      counts.push_back(fmt::format("{} {}", count, kFindingNames.at(i)));
    }
  }
  return fmt::format("{}: {}", result.failed() ? "Regression" : "No regression",
                     fmt::join(counts, ", "));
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

std::vector<std::string> warnings_of(const GateResult& result, Quote quote) {
  const auto value = [quote](const std::optional<std::string>& text) {
    return text ? quote(*text) : "not set";
  };
  std::vector<std::string> warnings;
  for (const auto& [key, base, next] : result.mismatches) {
    if (warnings.size() == kMostMismatches) {
      warnings.push_back(
          fmt::format("{} more settings differ", result.mismatches.size() - kMostMismatches));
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

}  // namespace

std::string format_gate(const GateResult& result, const Style& style) {
  std::vector<RowChange> rows = result.rows;
  std::ranges::stable_sort(rows, std::greater{}, &RowChange::finding);
  std::vector<Cells> cells;
  cells.reserve(rows.size());
  for (const RowChange& row : rows) cells.push_back(cells_of(row, printable));
  const std::vector<std::string> lines =
      align({{"row", true}, {"base"}, {"new"}, {"change"}, {"noise"}, {"finding", true}}, cells, 2);

  std::string text = style.dim(trimmed(lines.front())) + '\n';
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string line(trimmed(lines[i + 1]));
    text += (fails(rows[i].finding) ? style.bad(line) : line) + '\n';
    if (const std::string note = note_of(rows[i], in_quotes); !note.empty()) {
      text += style.dim(wrap("    ", note));
    }
  }
  const std::string verdict = wrap("", verdict_of(result) + '.');
  return text + '\n' + wrap("", terms_of(result, in_quotes)) +
         (result.failed() ? style.bad(verdict) : style.good(verdict));
}

std::string format_gate_markdown(const GateResult& result) {
  std::string page = fmt::format("### {}\n\n{}\n", verdict_of(result), terms_of(result, in_code));
  for (const std::string& warning : warnings_of(result, in_code)) {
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
  return warnings_of(result, in_quotes);
}

}  // namespace gemmscope
