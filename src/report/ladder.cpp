#include "report/ladder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/cost.hpp"
#include "analysis/ladder.hpp"
#include "analysis/rows.hpp"
#include "analysis/verdict.hpp"
#include "report/cost.hpp"
#include "report/names.hpp"
#include "report/predictions.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

using Group = std::vector<Row>;

std::string speedup_cell(const Group& group, std::string_view precision) {
  const Row* row = rung_of(group, precision);
  const Row* baseline = baseline_of(group);
  if (row == nullptr || !is_timed(*row) || baseline == nullptr) return std::string(kNoFigure);
  return format_ratio(total_us(*baseline) / total_us(*row));
}

/// The first and the last size of the last case.
std::vector<const Group*> ends_of(std::span<const CaseGroups> cases) {
  const CaseGroups& groups = cases.back();
  if (groups.size() == 1) return {&groups.front()};
  return {&groups.front(), &groups.back()};
}

/// Empty if the format has no figure to show.
Cells cells_of(std::span<const CaseGroups> cases, std::string_view precision) {
  const Row* last = rung_of(cases.back().back(), precision);
  bool any = false;
  Cells cells{std::string(precision), last != nullptr ? last->kernel : std::string(kNoFigure)};
  for (const Group* group : ends_of(cases)) {
    cells.push_back(speedup_cell(*group, precision));
    any = any || rung_of(*group, precision) != nullptr;
  }
  for (const CaseGroups& groups : cases) {
    const Row* row = rung_of(groups.back(), precision);
    cells.push_back(format_error(row != nullptr ? row->get("rel_error") : std::nullopt));
    any = any || row != nullptr;
  }
  cells.push_back(format_error(last != nullptr ? last->get("max_abs_error") : std::nullopt));
  return any ? cells : Cells{};
}

std::string pruning_line(const Row& row) {
  std::string text = fmt::format("pruning alone costs {}", format_error(row.get("prune_error")));
  if (row.get("kernel_error"))
    text += fmt::format(", and the kernel {}", format_error(row.get("kernel_error")));
  return wrap(row.precision + ": ",
              fmt::format("{} ({}, {}).", text, case_title(row), size_title(row)));
}

/// A format's heading, then its cell for each line of the table. Empty if it has no row.
Cells column_of_format(std::string_view precision, const CaseGroups& groups,
                       const CaseGroups& timed, const Run& run) {
  const Row* last = nullptr;
  std::optional<double> error;
  for (const Group& group : groups) {
    const Row* row = rung_of(group, precision);
    if (row == nullptr) continue;
    last = row;
    error = std::max(error, row->get("rel_error"));
  }
  if (last == nullptr) return {};
  Cells cells{std::string(precision) + (is_timed(*last) ? "" : "*")};
  for (const Group& group : timed) cells.push_back(speedup_cell(group, precision));
  const auto scores = scores_of(*last, run);
  const auto joules = total_joules(*last);
  cells.insert(cells.end(), {format_error(error),
                             scores ? format_share(scores->top1_pct) : std::string(kNoFigure),
                             joules ? format_joules(*joules) : std::string(kNoFigure)});
  return cells;
}

/// The formats side by side, in as many bands as their width needs. A line of no figures is left
/// out.
std::string format_bands(const Cells& labels, std::span<const Cells> formats, Style style) {
  std::string text;
  std::vector<Column> columns;
  std::vector<Cells> rows;
  const auto flush = [&] {
    std::erase_if(rows, [](const Cells& cells) {
      return std::ranges::count(cells, kNoFigure) == std::ssize(cells) - 1;
    });
    if (!columns.empty()) text += format_fitted(columns, rows, style);
    columns = {{"", true}};
    rows.clear();
    for (const std::string& label : labels) rows.push_back({label});
  };
  flush();
  for (const Cells& cells : formats) {
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    if (align(columns, rows, 2).front().size() + 2 + width > kReportWidth) flush();
    columns.push_back({cells.front()});
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(cells[i + 1]);
  }
  flush();
  return text;
}

/// With speeds at the sizes of `timed`.
std::string format_formats(const CaseGroups& groups, const CaseGroups& timed, const Run& run,
                           Style style) {
  Cells labels;
  for (const Group& group : timed) labels.push_back("speed-up at " + size_title(group.front()));
  labels.insert(labels.end(), {"relative error", "top-1 accuracy",
                               "energy at " + size_title(groups.back().front())});
  std::vector<Cells> formats;
  for (const Precision& precision : precisions()) {
    Cells cells = column_of_format(precision.name, groups, timed, run);
    if (!cells.empty()) formats.push_back(std::move(cells));
  }
  const auto is_emulated = [](const Cells& cells) { return cells.front().ends_with('*'); };
  const bool emulated = std::ranges::any_of(formats, is_emulated);
  const std::string reference = reference_sentence(run);
  if (formats.size() < 2 && !emulated && reference.empty()) return {};
  const Row& row = groups.front().front();
  return '\n' +
         style.bold(
             fmt::format("Each format{}{}\n", subject_phrase(row),
                         timed.empty() ? "" : ", counting the cast of its input from FP32")) +
         format_bands(labels, formats, style) +
         (emulated ? style.dim("* No kernel ran it here, so its error comes from emulation.\n")
                   : "") +
         (reference.empty() ? "" : wrap("", reference));
}

}  // namespace

ScreenPart ladder_part(const CaseGroups& groups, const Run& run, Style style) {
  ScreenPart part{{Priority::high, format_formats(groups, {}, run, style)}};
  const auto has_speedup = [](const Row& row) { return is_timed(row) && row.precision != "fp32"; };
  if (why_no_verdict(run) || !run.workloads.empty() || baseline_of(groups.back()) == nullptr ||
      std::ranges::none_of(groups.back(), has_speedup)) {
    return part;
  }
  add_forms(part, Priority::low, kSizesOnScreen, [&](std::size_t sizes) {
    return format_formats(groups, evenly_spaced(groups, sizes), run, style);
  });
  return part;
}

std::string format_ladder(std::span<const CaseGroups> cases, Style style) {
  if (cases.empty()) return {};
  std::vector<Cells> rows;
  std::string notes;
  bool emulated = false;
  for (const Precision& precision : precisions()) {
    Cells cells = cells_of(cases, precision.name);
    if (!cells.empty()) rows.push_back(std::move(cells));
    const Row* row = rung_of(cases.back().back(), precision.name);
    if (row == nullptr) continue;
    emulated = emulated || row->status == Status::accuracy_only;
    if (row->get("prune_error")) notes += pruning_line(*row);
  }
  if (rows.size() < 2 && !emulated && notes.empty()) return {};

  std::vector<Column> columns{{"format", true}, {"kernel", true}};
  for (const Group* group : ends_of(cases)) columns.push_back({size_title(group->front())});
  for (const CaseGroups& groups : cases) {
    columns.push_back({cases.size() == 1 ? "error" : case_title(groups[0][0])});
  }
  columns.push_back({"worst"});
  const Row& last = cases.back().back().front();
  const std::string key = fmt::format(
      "Under each size: speed-up over FP32 ({0}), with the cast counted. {1}: relative error at "
      "{2}. "
      "worst: the largest absolute error of one {3} there.{4}",
      case_title(last), cases.size() == 1 ? "error" : "Under each case", size_title(last),
      last.case_name == "mlp" ? "logit" : "element",
      emulated ? " emulated: no kernel runs it here, so it has no time." : "");
  return '\n' + style.bold("Formats\n") + format_columns(columns, rows, 2, style) +
         style.dim(wrap("", key)) + notes;
}

}  // namespace gemmscope
