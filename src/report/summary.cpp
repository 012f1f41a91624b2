#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "report/names.hpp"
#include "report/pipeline.hpp"
#include "report/text.hpp"

namespace gemmscope {
namespace {

using Group = std::vector<Result>;

/// The groups of each case, in the order in which the cases first appear.
std::vector<std::vector<Group>> cases_of(const Run& run) {
  std::vector<std::vector<Group>> cases;
  for (Group& group : groups_of(kernel_rows(run.results))) {
    auto found = std::ranges::find(cases, group.front().case_name,
                                   [](const auto& groups) { return groups[0][0].case_name; });
    if (found == cases.end()) found = cases.emplace(cases.end());
    found->push_back(std::move(group));
  }
  return cases;
}

/// The precisions in which one of our kernels met a vendor's.
std::vector<std::string_view> contested(const std::vector<Group>& groups) {
  std::vector<std::string_view> names;
  for (const Precision& precision : precisions()) {
    const auto met = [&](const Group& group) {
      return ratio_to_vendor(group, precision.name).has_value();
    };
    if (std::ranges::any_of(groups, met)) names.push_back(precision.name);
  }
  return names;
}

/// "memory 91%": the roof over the row, and how close the row comes to it.
std::string bound_cell(const Result& row, const Peaks& peaks) {
  const auto roofline = roofline_of(row, peaks);
  if (!roofline) return std::string(kNoFigure);
  return fmt::format("{:7} {:3.0f}%", name_of(roofline->bound),
                     100 * roofline->least_us / row.time_us());
}

std::string overview(const std::vector<std::vector<Group>>& cases, const Run& run, Style style) {
  const UnitNames units = unit_names(run.device.backend);
  const std::vector<Result> results = kernel_rows(run.results);
  const std::vector<std::string_view> names = contested(groups_of(results));
  const bool any_tensor = fastest_tensor(results) != nullptr;
  if (!any_tensor && names.empty()) return {};

  std::vector<Column> columns{{"case", true}, {"size", true}};
  std::string key;
  if (any_tensor) {
    columns.insert(columns.end(), {{"fastest", true}, {"speedup"}, {"bound", true}});
    key = fmt::format(
        "fastest: on {}. speedup: over FP32, before the cast, which the verdict counts. bound: its "
        "roof, and how close it comes. ",
        units.tensor_unit);
  }
  for (const std::string_view name : names) columns.push_back({std::string(name)});
  if (!names.empty()) key += "Under each precision: our fastest kernel's speed over the vendor's.";

  std::vector<Cells> rows;
  for (const std::vector<Group>& groups : cases) {
    for (const Group& group : groups) {
      Cells cells{&group == &groups.front() ? case_title(group[0]) : "", size_title(group[0])};
      if (const Result* best = fastest_tensor(group)) {
        cells.insert(cells.end(),
                     {row_title(*best), format_ratio(speedup(*best, baseline_of(group))),
                      bound_cell(*best, run.peaks)});
      } else if (any_tensor) {
        cells.insert(cells.end(), 3, std::string(kNoFigure));
      }
      for (const auto name : names) cells.push_back(format_ratio(ratio_to_vendor(group, name)));
      rows.push_back(std::move(cells));
    }
  }
  return format_columns(columns, rows, 2, style) + style.dim(wrap("", key)) + '\n';
}

struct Gain {
  double speedup;
  const Result* row;
};

/// "at batch 1 (memory-bound)".
std::string place_of(const Gain& gain, const Peaks& peaks) {
  std::string text = "at " + size_title(*gain.row);
  if (gain.speedup < 1) return text + " (so it is slower)";
  const auto roofline = roofline_of(*gain.row, peaks);
  // At less than half of its roof, something else holds the kernel back.
  if (!roofline || 2 * roofline->least_us < gain.row->time_us()) return text;
  return fmt::format("{} ({}-bound)", text, name_of(roofline->bound));
}

/// The least and the greatest gain over the sizes of one case.
std::string conclusion(const std::vector<Group>& groups, const Run& run) {
  std::vector<Gain> gains;
  for (const Group& group : groups) {
    const Result* best = fastest_tensor(group);
    if (best == nullptr) continue;
    if (const auto gain = speedup(*best, baseline_of(group))) gains.push_back({*gain, best});
  }
  const UnitNames units = unit_names(run.device.backend);
  const std::string lead = case_title(groups[0][0]) + ": ";
  if (gains.empty()) {
    return wrap(lead,
                fmt::format("no speed-up to give: it takes a row on {} and an fp32 row on {}.",
                            units.tensor_unit, units.plain_unit));
  }
  const auto [least, most] = std::ranges::minmax_element(gains, {}, &Gain::speedup);
  // The gain is the row's and not the unit's: where memory is the bound, it comes from fewer bytes.
  std::string text =
      fmt::format("before the cast, the fastest row on {} is {} as fast as FP32 {}",
                  units.tensor_unit, format_ratio(least->speedup), place_of(*least, run.peaks));
  if (least != most) {
    text += fmt::format(", and at best {}, {}", format_ratio(most->speedup),
                        place_of(*most, run.peaks));
  }
  return wrap(lead, text + '.');
}

std::string noise_warning(const Run& run) {
  std::string text;
  if (const auto noisy = std::ranges::count_if(run.results, is_noisy); noisy > 0) {
    text +=
        wrap("Noisy: ", fmt::format("the spread is over {:.0f}% in {} of the rows. Was something "
                                    "else using the device?",
                                    100 * kNoisySpread, noisy));
  }
  if (const auto crowded = std::ranges::count_if(run.results, is_crowded); crowded > 0) {
    text += wrap("Busy: ", fmt::format("other processes held up {} of the rows.", crowded));
  }
  return text;
}

std::string tally(const Run& run, Style style) {
  std::string wrong;
  for (const Result& row : run.results) {
    if (row.status == Status::wrong) wrong += wrap("WRONG: ", row.name() + ": " + row.reason);
  }
  const auto count = [&](Status status) {
    return std::ranges::count(run.results, status, &Result::status);
  };
  const std::string counts =
      fmt::format("Rows: {} verified, {} skipped, {} wrong.\n", count(Status::ok),
                  count(Status::skipped), count(Status::wrong));
  return wrong.empty() ? counts : style.bad(wrong + counts);
}

}  // namespace

std::string format_summary(const Run& run, Style style) {
  const auto cases = cases_of(run);
  std::string text = '\n' + style.bold("Summary\n") + overview(cases, run, style);
  for (const std::vector<Group>& groups : cases) text += conclusion(groups, run);
  return text + pipeline_conclusions(run) + noise_warning(run) + tally(run, style);
}

}  // namespace gemmscope
