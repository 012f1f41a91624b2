#include "report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "analysis/roofline.hpp"
#include "analysis/rows.hpp"
#include "report/ladder.hpp"
#include "report/names.hpp"
#include "report/pipeline.hpp"
#include "report/predictions.hpp"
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

/// What a table says of each group, after its case and size.
struct Part {
  std::vector<Column> columns;
  std::string key;
  std::function<Cells(const Group&)> cells;
};

Part fastest_part(const Run& run) {
  return {{{"fastest", true}, {"speedup"}, {"bound", true}},
          fmt::format("fastest: on {}, whatever its error. speedup: over FP32, before the cast, "
                      "which the verdict "
                      "counts. bound: its roof, and how close it comes. ",
                      unit_names(run.device.backend).tensor_unit),
          [&run](const Group& group) {
            const Result* best = fastest_tensor(group);
            if (best == nullptr) return Cells(3, std::string(kNoFigure));
            return Cells{row_title(*best), format_ratio(speedup(*best, baseline_of(group))),
                         bound_cell(*best, run.peaks)};
          }};
}

Part vendor_part(const std::vector<std::string_view>& names) {
  Part part{.key = "Under each precision: our fastest kernel's speed over the vendor's."};
  for (const std::string_view name : names) part.columns.push_back({std::string(name)});
  part.cells = [names](const Group& group) {
    Cells cells;
    for (const auto name : names) cells.push_back(format_ratio(ratio_to_vendor(group, name)));
    return cells;
  };
  return part;
}

std::string table_of(std::span<const CaseGroups> cases, std::span<const Part> parts, Style style) {
  std::vector<Column> columns{{"case", true}, {"size", true}};
  std::string key;
  for (const Part& part : parts) {
    columns.insert(columns.end(), part.columns.begin(), part.columns.end());
    key += part.key;
  }
  std::vector<Cells> rows;
  for (const CaseGroups& groups : cases) {
    for (const Group& group : groups) {
      Cells cells{&group == &groups.front() ? case_title(group[0]) : "", size_title(group[0])};
      for (const Part& part : parts)
        std::ranges::move(part.cells(group), std::back_inserter(cells));
      rows.push_back(std::move(cells));
    }
  }
  return format_columns(columns, rows, 2, style) + style.dim(wrap("", key)) + '\n';
}

std::string overview(std::span<const CaseGroups> cases, const Run& run, Style style) {
  // More do not fit beside the fastest row.
  constexpr std::size_t kMostRatios = 4;
  const std::vector<Result> results = kernel_rows(run.results);
  const std::vector<std::string_view> names = contested(groups_of(results));
  std::vector<Part> parts;
  if (fastest_tensor(results) != nullptr) parts.push_back(fastest_part(run));
  if (!names.empty()) parts.push_back(vendor_part(names));
  if (parts.empty()) return {};
  if (names.size() <= kMostRatios) return table_of(cases, parts, style);
  std::string text;
  for (const Part& part : parts) text += table_of(cases, {&part, 1}, style);
  return text;
}

struct Gain {
  double speedup;
  const Result* row;
};

/// "at batch 1 (fp8, error 3.8e-02, memory-bound)".
std::string place_of(const Gain& gain, const Peaks& peaks) {
  const Result& row = *gain.row;
  std::string text = fmt::format("at {} ({}", size_title(row), row.precision);
  if (row.rel_error) text += ", error " + format_error(row.rel_error);
  if (gain.speedup < 1) return text + "), so it is slower";
  const auto roofline = roofline_of(row, peaks);
  // At less than half of its roof, something else holds the kernel back.
  if (!roofline || 2 * roofline->least_us < row.time_us()) return text + ')';
  return fmt::format("{}, {}-bound)", text, name_of(roofline->bound));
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
  const std::string_view unit = least->row->unit == most->row->unit
                                    ? unit_names(run.device.backend, most->row->unit).tensor_unit
                                    : units.tensor_unit;
  // The gain is the row's and not the unit's: where memory is the bound, it comes from fewer bytes.
  std::string text = fmt::format("before the cast, the fastest row on {} is {} as fast as FP32 {}",
                                 unit, format_ratio(least->speedup), place_of(*least, run.peaks));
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
  if (run.context.contains(kSharedKey)) {
    text += wrap("Shared: ", "another process was on this GPU, and may have slowed any row.");
  }
  if (const auto past = rows_past_measured_peaks(run); past > 0) {
    text += wrap("Low peak: ", fmt::format("{} of the rows passed a measured peak, so its shares "
                                           "are too high. Was the machine busy at the start?",
                                           past));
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
  const auto emulated = count(Status::accuracy_only);
  const std::string counts =
      fmt::format("Rows: {} verified, {}{} skipped, {} wrong.\n", count(Status::ok),
                  emulated > 0 ? fmt::format("{} accuracy-only, ", emulated) : "",
                  count(Status::skipped), count(Status::wrong));
  return wrong.empty() ? counts : style.bad(wrong + counts);
}

}  // namespace

std::string format_summary(const Run& run, Style style) {
  const auto cases = cases_of(run);
  std::string text = format_ladder(cases, style) + format_predictions(run, style) + '\n' +
                     style.bold("Summary\n") + overview(cases, run, style);
  for (const std::vector<Group>& groups : cases) text += conclusion(groups, run);
  return text + pipeline_conclusions(run) + noise_warning(run) + tally(run, style);
}

}  // namespace gemmscope
