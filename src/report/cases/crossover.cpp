#include "report/cases/crossover.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <vector>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "report/document/figures.hpp"
#include "report/names.hpp"
#include "report/render/terminal.hpp"
#include "report/row_table.hpp"
#include "report/study/header.hpp"
#include "report/study/screen.hpp"

namespace gemmscope {
namespace {

std::string answer(const std::optional<Crossover>& crossover) {
  return crossover ? format_crossover(*crossover) : "unknown";
}

std::string heading(const SweepResult& result) {
  const Sweep& sweep = result.sweep;
  const std::string range = fmt::format("from {} to {}", sweep.range.first, sweep.range.last);
  if (sweep.square) return "Squares (SxSxS), side " + range;
  return fmt::format("{} (Bx{}x{}), batch {}", case_title(result.rows.front()), sweep.n, sweep.k,
                     range);
}

void append(Texts& cells, const Row* row, const Run& run) {
  if (row == nullptr) {
    cells.insert(cells.end(), 4, kNoFigure);
    return;
  }
  const Rates rates = rates_of(*row, row->time_us(), run.ceilings.value_or(run.peaks));
  cells.insert(cells.end(), {figure(charged_us(*row), Notation::time), quote(row->kernel),
                             figure(rates.compute_sol_pct, Notation::percent),
                             figure(rates.memory_sol_pct, Notation::percent)});
}

/// fp32 at each size, beside `tensor` unless that is empty.
Table size_table(const SweepResult& result, const std::string& tensor, const Run& run) {
  std::vector<Column> columns{{.heading = result.sweep.square ? "side" : "batch", .width = 5}};
  const auto add_columns = [&](const std::string& precision) {
    columns.insert(columns.end(), {{.heading = precision, .width = 8},
                                   {"kernel", kLeft, 8},
                                   column_of("compute_sol_pct"),
                                   column_of("memory_sol_pct")});
  };
  add_columns("fp32");
  if (!tensor.empty()) {
    add_columns(tensor);
    columns.insert(columns.end(), {{"speedup"}, {"", kLeft}});
  }
  std::set<std::int64_t> sizes;
  for (const Row& row : result.rows) sizes.insert(row.m);
  Table table{columns};
  for (const std::int64_t size : sizes) {
    Texts& cells = table.add({std::to_string(size)}).cells;
    const Row* plain = cheapest(result.rows, size, "fp32");
    append(cells, plain, run);
    if (tensor.empty()) continue;
    const Row* narrow = cheapest(result.rows, size, tensor);
    append(cells, narrow, run);
    if (plain == nullptr || narrow == nullptr) continue;
    const Side side = side_of(tensor_readings(plain, narrow), result.sweep.range.margin);
    cells.insert(cells.end(), {format_ratio(charged_us(*plain) / charged_us(*narrow)),
                               side == Side::ties ? "tie" : ""});
  }
  return table;
}

/// What weakens the answers: every wrong row, and whatever kept a size from its best time.
Blocks caveats(const SweepResult& result) {
  Blocks lines;
  std::set<std::string> explained;
  std::set<std::string> throttles;
  for (const Row& row : result.rows) {
    throttles.insert(row.throttle_reasons.begin(), row.throttle_reasons.end());
    if (row.status == Status::wrong) {
      lines.emplace_back(headed(row.name() + " WRONG: ", row.reason, Tone::bad));
    } else if (!is_timed(row) && cheapest(result.rows, row.m, row.precision) == nullptr &&
               explained.insert(row.precision + row.reason).second) {
      lines.emplace_back(headed(row.name() + " skipped: ", row.reason, Tone::dim));
    }
  }
  if (!throttles.empty()) {
    lines.emplace_back(
        headed("Throttled at some sizes: ", fmt::format("{}", fmt::join(throttles, ", "))));
  }
  return lines;
}

Blocks answers(std::span<const SweepFinding> findings, const Run& run) {
  Blocks lines;
  for (const SweepFinding& finding : findings) {
    const UnitNames units = unit_names(run.device.backend, precision_named(finding.precision).unit);
    const std::string question =
        finding.question == Question::compute_bound
            ? finding.precision + " is bound by compute:"
            : fmt::format("{} on {} beats fp32:", finding.precision, units.tensor_unit);
    lines.emplace_back(headed(
        fmt::format("{:34}", question),
        fmt::format("{:15} (roofline: {})", answer(finding.measured), answer(finding.predicted)),
        finding.question == Question::tensor_pays ? Tone::bold : Tone::plain));
  }
  return lines;
}

Paragraph sweep_columns_key() {
  return labelled("Columns",
                  "The time of the best verified kernel, with the cast of X and the host's call. "
                  "compute, memory: the kernel's shares of the measured ceilings.",
                  Tone::dim);
}

Paragraph answers_key() {
  return labelled(
      "Answers",
      "They hold within the sizes searched. \"from 65-72\": the first size for which it "
      "is true lies in that interval. A tie is no win.",
      Tone::dim);
}

/// The first `most` answers of each sweep, with those on Tensor Cores first.
Sections first_answers(std::span<const SweepResult> results, std::size_t most, const Run& run) {
  Sections sections;
  for (const SweepResult& result : results) {
    std::vector<SweepFinding> findings = result.findings;
    std::ranges::stable_sort(findings, {}, &SweepFinding::question);
    findings.resize(std::min(most, findings.size()));
    sections.push_back({heading(result), answers(findings, run)});
    sections.back().add(more_line(most, result.findings.size(), "answer"));
  }
  sections.push_back({.blocks = {answers_key()}});
  return sections;
}

Sections sweep_sections(const SweepResult& result, const Run& run) {
  Sections sections;
  for (const SweepFinding& finding : result.findings) {
    if (finding.question != Question::tensor_pays) continue;
    sections.push_back({.blocks = {size_table(result, finding.precision, run)}});
  }
  if (sections.empty()) sections.push_back({.blocks = {size_table(result, "", run)}});
  sections.front().title = heading(result);
  sections.push_back({.blocks = caveats(result)});
  sections.back().add(answers(result.findings, run));
  return sections;
}

}  // namespace

std::string format_crossover(const Crossover& crossover) {
  if (crossover.crossings.empty()) return crossover.wins == Wins::always ? "always" : "never";
  std::vector<std::string> parts;
  for (const auto& [before, after, starts] : crossover.crossings) {
    // A start names the first size that wins, and a stop the last.
    const std::int64_t low = starts ? before + 1 : before;
    const std::int64_t high = starts ? after : after - 1;
    parts.push_back(fmt::format("{} {}{}", starts ? "from" : "up to", low,
                                high > low ? fmt::format("-{}", high) : ""));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string format_crossover_header(const Run& run, Style style) {
  Section section{.blocks = {device_line(run)}, .continues = true};
  section.add(setting_lines(run));
  section.add(Blocks{sweep_columns_key(), answers_key()});
  return to_terminal({section}, style);
}

std::string format_sweep(const SweepResult& result, const Run& run, Style style) {
  return to_terminal(sweep_sections(result, run), style);
}

std::string format_crossover_screen(std::span<const SweepResult> results, const Run& run,
                                    Style style) {
  ScreenPart part;
  add_forms(part, Priority::medium, results.front().findings.size(),
            [&](std::size_t most) { return first_answers(results, most, run); });
  Sections whole;
  for (const SweepResult& result : results)
    std::ranges::move(sweep_sections(result, run), std::back_inserter(whole));
  whole.push_back({.blocks = {sweep_columns_key(), answers_key()}});
  part.push_back({Priority::low, whole});
  return format_screen_of({part}, run, style);
}

std::map<std::string, std::string> sweep_context(const SweepResult& result) {
  const Sweep& sweep = result.sweep;
  const std::string prefix = "crossover_" + (sweep.square ? "square" : sweep.case_name);
  std::map<std::string, std::string> context;
  for (const SweepFinding& finding : result.findings) {
    const std::string key =
        fmt::format("{}_{}_{}", prefix, finding.precision,
                    finding.question == Question::tensor_pays ? "pays" : "compute_bound");
    if (finding.measured) context[key] = format_crossover(*finding.measured);
    if (finding.predicted) context[key + "_roofline"] = format_crossover(*finding.predicted);
  }
  return context;
}

}  // namespace gemmscope
