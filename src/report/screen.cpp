#include "report/screen.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/totals.hpp"
#include "core/results/plugin_row.hpp"
#include "report/ladder.hpp"
#include "report/names.hpp"
#include "report/table.hpp"
#include "report/tally.hpp"
#include "report/text.hpp"
#include "report/times.hpp"
#include "report/totals.hpp"
#include "report/verdict.hpp"

namespace gemmscope {
namespace {

/// Each plug-in against the vendor over all shapes, since not all of its rows may fit.
ScreenPart plugins_part(const CaseGroups& groups) {
  std::map<std::string, std::vector<double>> ratios;
  for (const std::vector<Row>& group : groups) {
    for (const Row& row : group) {
      if (!is_plugin(row)) continue;
      const auto ratio = speedup(row, fastest(group, [&](const Row& other) {
                                   return other.vendor && other.precision == row.precision;
                                 }));
      if (ratio) ratios[row_title(row)].push_back(*ratio);
    }
  }
  constexpr std::size_t kMostPlugins = 6;
  std::string text;
  for (const auto& [title, all] : ratios) {
    if (count_lines(text) >= kMostPlugins) break;
    double logs = 0;
    for (const double ratio : all) logs += std::log(ratio);
    text += wrap("", fmt::format("{} is {} as fast as the vendor{}.", title,
                                 format_ratio(std::exp(logs / static_cast<double>(all.size()))),
                                 all.size() > 1
                                     ? fmt::format(", as a geometric mean of {} shapes", all.size())
                                     : ""));
  }
  return {{Priority::high, text}};
}

std::vector<ScreenPart> gemm_parts(const CaseGroups& groups, const Run& run, Style style) {
  CaseGroups single;  // Those that are part of no workload.
  std::ranges::remove_copy_if(groups, std::back_inserter(single), [&](const auto& group) {
    return is_in_workload(group.front(), run);
  });
  const bool judged = !why_no_verdict(run);
  // A short list, or a race with a plug-in, is run for its rows as much as for its total.
  const bool race = groups.size() <= kSizesOnScreen || std::ranges::any_of(run.rows, is_plugin);
  const CaseGroups& timed = race ? groups : single;
  return {timed.empty() ? ScreenPart() : shape_times_part(timed, run, style),
          judged ? plugins_part(groups) : ScreenPart(),
          // The totals have the errors of the formats that were timed.
          single.empty() && std::ranges::count(run.rows, Status::accuracy_only, &Row::status) == 0
              ? ScreenPart()
              : ladder_part(groups, run, style),
          judged && !single.empty() ? verdict_part(single, run, style) : ScreenPart(),
          totals_part(run, style)};
}

std::vector<ScreenPart> mlp_parts(std::vector<CaseGroups> cases, const Run& run, Style style) {
  for (CaseGroups& groups : cases) {
    std::ranges::stable_sort(groups, {}, [](const auto& group) { return group.front().m; });
  }
  return {study_times_part(cases, run, style), ladder_part(cases.back(), run, style),
          why_no_verdict(run) ? ScreenPart() : verdict_part(cases.back(), run, style)};
}

}  // namespace

std::string format_screen(const Run& run, Style style, std::size_t lines) {
  const std::vector<CaseGroups> cases = cases_of(run.rows);
  std::vector<ScreenPart> parts;
  if (cases.empty()) {
    // Only rows from host to host were selected.
    parts = {groups_part(groups_of(run.rows), Priority::medium,
                         [&](auto group) { return format_group(group, run, style); })};
  } else if (cases[0][0][0].case_name == "gemm") {
    parts = gemm_parts(cases.front(), run, style);
  } else {
    parts = mlp_parts(cases, run, style);
  }
  return format_screen_of(std::move(parts), run, style, lines);
}

std::string format_screen_of(std::vector<ScreenPart> parts, const Run& run, Style style,
                             std::size_t lines) {
  parts.push_back({{Priority::always, no_verdict_line(run)}});
  parts.push_back(skipped_part(run, style));
  parts.push_back(tally_part(run, style));
  return fit_screen(parts, lines - count_lines(format_screen_header(run, style)));
}

ScreenPart groups_part(const CaseGroups& groups, Priority priority,
                       const std::function<std::string(std::span<const Row>)>& text_of,
                       const std::string& key) {
  ScreenPart part;
  add_forms(part, priority, groups.size(), [&](std::size_t shown) {
    std::string text;
    for (const std::vector<Row>& group : evenly_spaced(groups, shown)) text += text_of(group);
    return text + more_line(shown, groups.size(), "size") + key;
  });
  return part;
}

}  // namespace gemmscope
