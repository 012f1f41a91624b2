#include "report/solve.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/rows.hpp"
#include "report/names.hpp"
#include "report/screen.hpp"
#include "report/table.hpp"
#include "report/text.hpp"
#include "report/verdict.hpp"

namespace gemmscope {
namespace {

/// A column is shown if any row has a figure for it.
std::vector<std::pair<std::string, std::string>> cells_of(const Row& row, const Row* rival) {
  const auto amount = [&](MetricName name) { return row.get(name).value_or(0); };
  const std::string none(kNoFigure);
  const auto side = static_cast<double>(row.n);
  return {{"time", format_time(row.time_us())},
          {"speedup", format_ratio(speedup(row, rival))},
          {"iters", row.vendor ? none : fmt::format("{:.0f}", amount("refinements"))},
          {"backward", format_error(row.get("backward_error"))},
          {"forward", format_error(row.get("forward_error"))},
          {"RMSE",
           row.get("prediction_error") ? format_number(amount("prediction_error"), 5, 9) : none},
          {"prepare", row.vendor ? none : format_time(amount("prepare_us"))},
          {"factor", format_time(amount("factor_us"))},
          {"solve", format_time(amount("refine_us"))},
          {"memory", fmt::format("{:.2f}", amount("extra_bytes") / (sizeof(double) * side * side))},
          {"joules", row.get("joules") ? format_number(amount("joules"), 3, 6) : none}};
}

std::string table_of(std::span<const Row> group, Style style) {
  std::vector<Column> columns{{"solver", true}};
  std::vector<Cells> rows;
  std::vector<std::vector<std::pair<std::string, std::string>>> figures;
  for (const Row& row : group) {
    if (!is_timed(row)) continue;
    rows.push_back({row_title(row)});
    figures.push_back(cells_of(row, baseline_of(group)));
  }
  if (rows.empty()) return "";
  for (std::size_t i = 0; i < figures.front().size(); ++i) {
    if (std::ranges::all_of(figures, [&](const auto& row) { return row[i].second == kNoFigure; })) {
      continue;
    }
    columns.push_back({figures.front()[i].first});
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row].push_back(figures[row][i].second);
  }
  return format_columns(columns, rows, 2, style);
}

std::string note_of(const Row& row, Style style) {
  const std::string title = row_title(row);
  if (row.status == Status::wrong) return style.bad(wrap(title + " WRONG: ", row.reason));
  if (!is_timed(row)) return wrap(title + " skipped: ", row.reason);
  return wrap(title + ": ", row.label + (is_noisy(row) ? "; its times are noisy" : ""));
}

std::string sentence_of(const Payoff& payoff) {
  if (!payoff.from) return fmt::format("does not beat FP64 at n = {}", *payoff.loses);
  if (!payoff.loses) return fmt::format("beats FP64 from n = {}, the smallest tried", *payoff.from);
  return fmt::format("beats FP64 from n = {}, and not at {}", *payoff.from, *payoff.loses);
}

std::string sentence_of(const Reach& reach) {
  const std::string where = fmt::format("(searched at n = {})", reach.n);
  if (!reach.fails) {
    return fmt::format("converges at every condition number up to {} {}",
                       condition_text(reach.converges.value_or(1)), where);
  }
  return fmt::format("stops converging, and steps up, at condition number {} {}",
                     condition_text(*reach.fails), where);
}

std::string solve_key(Style style) {
  return style.dim(field("Columns",
                         "iters: iterations of refinement. backward, forward: the errors of the "
                         "worst right-hand side. memory: what the solver takes besides the matrix, "
                         "as a share of it."));
}

/// One call's time does not say who wins.
std::vector<Payoff> judged_payoffs(const Run& run) {
  return why_no_verdict(run) ? std::vector<Payoff>() : payoffs_of(run.rows);
}

std::vector<std::string> solve_findings(const Run& run, std::span<const Reach> reaches) {
  std::vector<std::string> findings;
  for (const Payoff& payoff : judged_payoffs(run)) {
    findings.push_back(fmt::format("{} mixed{}{} {}.", payoff.precision,
                                   payoff.condition.empty() ? "" : " at condition number ",
                                   payoff.condition, sentence_of(payoff)));
  }
  for (const Reach& reach : reaches) {
    findings.push_back(fmt::format("{} {}.", reach.precision, sentence_of(reach)));
  }
  return findings;
}

std::string finding_lines(std::span<const std::string> findings, Style style) {
  std::string text;
  for (const std::string& finding : findings) text += wrap("", finding);
  return text.empty() ? text : '\n' + style.bold(text);
}

}  // namespace

std::string format_solve_header(const Run& run, Style style) {
  return style.bold(field("Device", device_title(run.device))) +
         field("Data", run.context.at("data_source")) + solve_key(style);
}

std::string format_solves(std::span<const Row> group, const Run& run, Style style) {
  const std::string condition = condition_of(group.front());
  std::string text =
      '\n' +
      style.bold(wrap("", fmt::format("n = {}{}{}", group.front().n,
                                      condition.empty() ? "" : ", condition number ", condition)));
  text += table_of(group, style);
  for (const Row& row : group) text += note_of(row, style);
  return text + clock_note(group, run.device);
}

std::string format_solve_findings(const Run& run, std::span<const Reach> reaches, Style style) {
  return finding_lines(solve_findings(run, reaches), style) + no_verdict_line(run);
}

std::string format_solve_screen(const Run& run, std::span<const Reach> reaches, Style style) {
  const std::vector<std::string> findings = solve_findings(run, reaches);
  ScreenPart answers;
  add_forms(answers, Priority::high, findings.size(), [&](std::size_t shown) {
    return finding_lines(std::span(findings).first(shown), style) +
           more_line(shown, findings.size(), "finding");
  });
  const auto solves = [&](auto group) { return format_solves(group, run, style); };
  return format_screen_of(
      {groups_part(groups_of(run.rows), Priority::medium, solves, solve_key(style)), answers}, run,
      style);
}

std::map<std::string, std::string> solve_context(const Run& run, std::span<const Reach> reaches) {
  std::map<std::string, std::string> context;
  for (const Payoff& payoff : judged_payoffs(run)) {
    context[fmt::format("solve_{}{}{}_wins_from", payoff.precision,
                        payoff.condition.empty() ? "" : kConditionMark, payoff.condition)] =
        payoff.from ? std::to_string(*payoff.from) : "never";
  }
  for (const Reach& reach : reaches) {
    context[fmt::format("solve_{}_steps_up_at", reach.precision)] =
        reach.fails ? condition_text(*reach.fails) : "never";
  }
  return context;
}

}  // namespace gemmscope
