#include "report/ladder.hpp"

#include <fmt/format.h>

#include "analysis/cost.hpp"
#include "analysis/ladder.hpp"
#include "analysis/rows.hpp"
#include "report/names.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

using Group = std::vector<Result>;

std::string speedup_cell(const Group& group, std::string_view precision) {
  const Result* row = rung_of(group, precision);
  const Result* baseline = baseline_of(group);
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
  const Result* last = rung_of(cases.back().back(), precision);
  bool any = false;
  Cells cells{std::string(precision), last != nullptr ? last->kernel : std::string(kNoFigure)};
  for (const Group* group : ends_of(cases)) {
    cells.push_back(speedup_cell(*group, precision));
    any = any || rung_of(*group, precision) != nullptr;
  }
  for (const CaseGroups& groups : cases) {
    const Result* row = rung_of(groups.back(), precision);
    cells.push_back(format_error(row != nullptr ? row->rel_error : std::nullopt));
    any = any || row != nullptr;
  }
  cells.push_back(format_error(last != nullptr ? last->max_abs_error : std::nullopt));
  return any ? cells : Cells{};
}

std::string pruning_line(const Result& row) {
  std::string text = fmt::format("pruning alone costs {}", format_error(row.prune_error));
  if (row.kernel_error) text += fmt::format(", and the kernel {}", format_error(row.kernel_error));
  return wrap(row.precision + ": ",
              fmt::format("{} ({}, {}).", text, case_title(row), size_title(row)));
}

}  // namespace

std::string format_ladder(std::span<const CaseGroups> cases, Style style) {
  if (cases.empty()) return {};
  std::vector<Cells> rows;
  std::string notes;
  bool emulated = false;
  for (const Precision& precision : precisions()) {
    Cells cells = cells_of(cases, precision.name);
    if (!cells.empty()) rows.push_back(std::move(cells));
    const Result* row = rung_of(cases.back().back(), precision.name);
    if (row == nullptr) continue;
    emulated = emulated || row->status == Status::accuracy_only;
    if (row->prune_error) notes += pruning_line(*row);
  }
  if (rows.size() < 2 && !emulated && notes.empty()) return {};

  std::vector<Column> columns{{"format", true}, {"kernel", true}};
  for (const Group* group : ends_of(cases)) columns.push_back({size_title(group->front())});
  for (const CaseGroups& groups : cases) {
    columns.push_back({cases.size() == 1 ? "error" : case_title(groups[0][0])});
  }
  columns.push_back({"worst"});
  const Result& last = cases.back().back().front();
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
