#include "report/crossover.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <vector>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "report/names.hpp"
#include "report/screen.hpp"
#include "report/text.hpp"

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

void append(Cells& cells, const Row* row, const Run& run) {
  if (row == nullptr) {
    cells.insert(cells.end(), 4, std::string(kNoFigure));
    return;
  }
  const Rates rates = rates_of(*row, row->time_us(), run.ceilings.value_or(run.peaks));
  cells.insert(cells.end(),
               {format_time(charged_us(*row)), row->kernel, format_percent(rates.compute_sol_pct),
                format_percent(rates.memory_sol_pct)});
}

/// fp32 at each size, beside `tensor` unless that is empty.
std::string size_table(const SweepResult& result, const std::string& tensor, const Run& run,
                       Style style) {
  std::vector<Column> columns{{result.sweep.square ? "side" : "batch", false, 5}};
  const auto add_columns = [&](const std::string& precision) {
    columns.insert(columns.end(),
                   {{precision, false, 8}, {"kernel", true, 8}, {"compute"}, {"memory"}});
  };
  add_columns("fp32");
  if (!tensor.empty()) {
    add_columns(tensor);
    columns.insert(columns.end(), {{"speedup"}, {"", true}});
  }
  std::set<std::int64_t> sizes;
  for (const Row& row : result.rows) sizes.insert(row.m);
  std::vector<Cells> rows;
  for (const std::int64_t size : sizes) {
    Cells& cells = rows.emplace_back(Cells{std::to_string(size)});
    const Row* plain = cheapest(result.rows, size, "fp32");
    append(cells, plain, run);
    if (tensor.empty()) continue;
    const Row* rival = cheapest(result.rows, size, tensor);
    append(cells, rival, run);
    if (plain == nullptr || rival == nullptr) continue;
    const Side side = side_of(tensor_readings(plain, rival), result.sweep.range.margin);
    cells.insert(cells.end(), {format_ratio(charged_us(*plain) / charged_us(*rival)),
                               side == Side::ties ? "tie" : ""});
  }
  return format_columns(columns, rows, 2, style);
}

/// What weakens the answers: every wrong row, and whatever kept a size from its best time.
std::string caveats(const SweepResult& result, Style style) {
  std::string text;
  std::set<std::string> explained;
  std::set<std::string> throttles;
  for (const Row& row : result.rows) {
    throttles.insert(row.throttle_reasons.begin(), row.throttle_reasons.end());
    if (row.status == Status::wrong) {
      text += style.bad(wrap(row.name() + " WRONG: ", row.reason));
    } else if (!is_timed(row) && cheapest(result.rows, row.m, row.precision) == nullptr &&
               explained.insert(row.precision + row.reason).second) {
      text += style.dim(wrap(row.name() + " skipped: ", row.reason));
    }
  }
  if (throttles.empty()) return text;
  return text + wrap("Throttled at some sizes: ", fmt::format("{}", fmt::join(throttles, ", ")));
}

std::string answers(std::span<const SweepFinding> findings, const Run& run, Style style) {
  std::string text;
  for (const SweepFinding& finding : findings) {
    const UnitNames units = unit_names(run.device.backend, precision_named(finding.precision).unit);
    const std::string question =
        finding.question == Question::compute_bound
            ? finding.precision + " is bound by compute:"
            : fmt::format("{} on {} beats fp32:", finding.precision, units.tensor_unit);
    const std::string line = wrap(
        fmt::format("{:34}", question),
        fmt::format("{:15} (roofline: {})", answer(finding.measured), answer(finding.predicted)));
    text += finding.question == Question::tensor_pays ? style.bold(line) : line;
  }
  return text;
}

std::string sweep_columns_key(Style style) {
  return style.dim(field("Columns",
                         "The time of the best verified kernel, with the cast of X and the host's "
                         "call. compute, memory: the kernel's shares of the measured ceilings."));
}

std::string answers_key(Style style) {
  return style.dim(field("Answers",
                         "They hold within the sizes searched. \"from 65-72\": the first size for "
                         "which it is true lies in that interval. A tie is no win."));
}

/// The first `most` answers of each sweep, with those on Tensor Cores first.
std::string first_answers(std::span<const SweepResult> results, std::size_t most, const Run& run,
                          Style style) {
  std::string text;
  for (const SweepResult& result : results) {
    std::vector<SweepFinding> findings = result.findings;
    std::ranges::stable_sort(findings, {}, &SweepFinding::question);
    findings.resize(std::min(most, findings.size()));
    text += '\n' + style.bold(wrap("", heading(result))) + answers(findings, run, style) +
            more_line(most, result.findings.size(), "answer");
  }
  return text + '\n' + answers_key(style);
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
  std::string text = style.bold(field("Device", device_title(run.device)));
  for (const auto& [name, key] :
       {std::pair{"Data", "data_source"}, {"Timing", "timing_mode"}, {"Cache", "cache_mode"}}) {
    if (run.context.contains(key)) text += field(name, run.context.at(key));
  }
  return text + field("Calls", spacing_title(run)) + sweep_columns_key(style) + answers_key(style);
}

std::string format_sweep(const SweepResult& result, const Run& run, Style style) {
  std::string tables;
  for (const SweepFinding& finding : result.findings) {
    if (finding.question != Question::tensor_pays) continue;
    tables += size_table(result, finding.precision, run, style) + '\n';
  }
  if (tables.empty()) tables = size_table(result, "", run, style) + '\n';
  return '\n' + style.bold(wrap("", heading(result))) + tables + caveats(result, style) +
         answers(result.findings, run, style);
}

std::string format_crossover_screen(std::span<const SweepResult> results, const Run& run,
                                    Style style) {
  ScreenPart part;
  add_forms(part, Priority::medium, results.front().findings.size(),
            [&](std::size_t most) { return first_answers(results, most, run, style); });
  std::string whole;
  for (const SweepResult& result : results) whole += format_sweep(result, run, style);
  part.push_back({Priority::low, whole + '\n' + sweep_columns_key(style) + answers_key(style)});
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
